import { defineSchema, defineTable, functionsFor, type Row } from "tidewire";
import * as z from "zod";

export const MAX_TITLE_LENGTH = 200;

export const color = z.enum(["amber", "rose", "sky"]);
export const title = z.string().min(1).max(MAX_TITLE_LENGTH);

export const schema = defineSchema({
  notes: defineTable(z.object({ color, title, placedAt: z.date() })).index("by_color", ["color", "placedAt"]),
});
export const { query, mutation } = functionsFor(schema);

export type Color = z.infer<typeof color>;
export type Note = Row<typeof schema, "notes">;
