import { defineSchema, defineTable, functionsFor, v } from "tidewire";
import { z } from "zod";

export const color = z.enum(["amber", "rose", "sky"]);
export const schema = defineSchema({
  notes: defineTable(z.object({ color, title: v.string({ maxBytes: 200 }), updatedAt: z.date() })).index(
    "by_color",
    ["color", "updatedAt"],
  ),
});
export const { query, mutation, action } = functionsFor(schema);
