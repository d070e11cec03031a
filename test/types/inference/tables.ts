import { defineSchema, defineTable, functionsFor, type DocumentId } from "tidewire";
import { z } from "zod";

const schema = defineSchema({
  notes: defineTable(z.object({ color: z.enum(["amber", "rose"]) })).index("by_color", ["color"]),
  people: defineTable(z.object({ name: z.string() })),
});
const { query, mutation } = functionsFor(schema);

declare const noteId: DocumentId<"notes">;
declare const personId: DocumentId<"people">;

export const reads = query({
  handler: async (ctx) => {
    const notes = ctx.table("notes");
    await notes.get(noteId);
    await notes.get("a plain string");
    notes.query().withIndex("by_color", ["amber"]);

    // @ts-expect-error: no such table
    ctx.table("nodes");
    // @ts-expect-error: no such index
    notes.query().withIndex("by_name");
    // @ts-expect-error: not a colour
    notes.query().withIndex("by_color", ["teal"]);
    // @ts-expect-error: another table's id
    await notes.get(personId);
    // @ts-expect-error: a query cannot write
    await notes.insert({ color: "amber" });
  },
});

export const writes = mutation({
  args: z.object({ name: z.string() }),
  handler: async (ctx, args) => {
    await ctx.table("people").insert({ name: args.name });

    // @ts-expect-error: no such argument
    await ctx.table("people").insert({ name: args.title });
    // @ts-expect-error: a field is missing
    await ctx.table("people").insert({});
  },
});
