import { AppError, defineSchema, defineTable, functionsFor } from "tidewire";
import * as z from "zod";

const item = z.object({
  /** `open` is for all, `club` for its members, and `home-<user>` for that user. */
  room: z.string(),
  rank: z.number(),
  label: z.string().optional(),
  path: z.string(),
  /** The token of each operation that has changed the row, so that one applied twice shows. */
  trail: z.string(),
  /** Names the room and changes with every write, so that any patch betrays whose data it is. */
  stamp: z.string(),
});

function schemaOf(hasMoreIndexes) {
  const items = defineTable(item)
    .index("by_rank", ["room", "rank"])
    .index("by_label", ["room", "label"])
    .sortKey("path");
  return defineSchema({
    items: hasMoreIndexes
      ? items
          .index("by_trail", ["room", "trail"])
          .searchIndex("by_text", { fields: ["label"], filterFields: ["room"] })
      : items,
    members: defineTable(z.object({})),
    /** Written only on the server: the operations that took effect, in order. */
    journal: defineTable(z.object({ token: z.string(), result: z.string() })),
    /** Written only by optimistic runs: which of them are showing, and the row that each saw. */
    marks: defineTable(z.object({ token: z.string(), item: z.string(), saw: z.string() })),
  });
}

export const schemas = [schemaOf(false), schemaOf(true)];
export const { query, mutation, action } = functionsFor(schemas[1]!);

/** Reads the principal only where it must, so that some runs are shared and others are not. */
export async function mayEnter(ctx, room) {
  if (room === "open") return true;
  if (room !== "club") return room === `home-${ctx.principal.id}`;
  return (await ctx.table("members").get(ctx.principal.id)) !== null;
}

export async function guard(ctx, room) {
  if (!(await mayEnter(ctx, room))) throw new AppError("locked", "That room is locked.");
}
