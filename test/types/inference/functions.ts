import { createApi, defineApp, defineSchema, defineTable, functionsFor, v } from "tidewire";
import type { ArgsOf, DocumentId, ResultOf, Row } from "tidewire";
import type { Client } from "tidewire/client";
import { z } from "zod";
import * as mini from "zod/mini";

type Same<A, B> = 0 extends 1 & A ? false : [A, B] extends [B, A] ? true : false;
const holds = <_Claim extends true>() => {};

const schema = defineSchema({
  notes: defineTable(
    z.object({ board: v.id("boards"), rank: z.number(), at: z.object({ day: z.date() }).optional() }),
  )
    .index("by_board", ["board", "rank"])
    .index("by_day", ["at.day", "_createdAt"]),
  boards: defineTable(mini.object({ name: mini.string(), size: mini._default(v.int64(), 0n) })).index(
    "by_name",
    ["name"],
  ),
});
const { query, mutation, action } = functionsFor(schema);
type Note = Row<typeof schema, "notes">;
declare const noteId: DocumentId<"notes">;

// @ts-expect-error: no such field
defineTable(z.object({ a: z.string() })).index("i", ["b"]);
// @ts-expect-error: an array cannot be indexed
defineTable(z.object({ a: z.array(z.string()) })).index("i", ["a"]);
// @ts-expect-error: a sort key is a string
defineTable(z.object({ a: z.number() })).sortKey("a");

query({
  handler: (ctx) => {
    const notes = ctx.table("notes").query();
    notes.withIndex("by_board", ["b"]).order("desc").range({ gt: 1 });
    notes.withIndex("by_day").range({ lt: new Date() });
    notes.withIndex("by_day", [new Date()]).range({ lt: new Date() });
    // @ts-expect-error: the bound is of the component after the prefix
    notes.withIndex("by_board", ["b"]).range({ gt: "1" });
    // @ts-expect-error: no component is left
    notes.withIndex("by_board", ["b", 1]).range({ gt: 1 });
    // @ts-expect-error: the prefix is too long
    notes.withIndex("by_board", ["b", 1, 2]);
    // @ts-expect-error: the prefix has another table's id
    notes.withIndex("by_board", [noteId]);
    // @ts-expect-error: a mini table's prefix is typed too
    ctx.table("boards").query().withIndex("by_name", [1]);
    // @ts-expect-error: a query has no clock
    void ctx.now;
  },
});

// @ts-expect-error: a filtered plan is no view
query({ handler: (ctx) => ctx.table("notes").query().filter(Boolean).limit(1) });
// @ts-expect-error: nor are entries, however deep
query({ handler: async (ctx) => ({ list: [ctx.table("notes").scan().entries()] }) });
// @ts-expect-error: nor are keys
query({ handler: (ctx) => ctx.table("notes").scan().keys() });
// @ts-expect-error: a view sends whole rows
query({ returns: z.any(), handler: (ctx) => ctx.table("notes").query() });
// @ts-expect-error: the result is not what `returns` says
query({ returns: z.string(), handler: () => 1 });
// @ts-expect-error: only a query can return a view
mutation({ handler: (ctx) => ctx.table("notes").query() });
// @ts-expect-error: only a query can return a view
action({ handler: async (ctx) => ({ notes: ctx.table("notes").scan() }) });

const views = query({
  handler: async (ctx) => ({
    all: ctx.table("notes").scan(),
    deep: [{ some: ctx.table("notes").query().limit(1) }],
    at: new Date(),
  }),
});
holds<Same<ResultOf<typeof views>, { all: Note[]; deep: { some: Note[] }[]; at: Date }>>();

const maybe = query({ handler: async (ctx) => (await ctx.table("notes").get("a"))?.rank });
holds<Same<ResultOf<typeof maybe>, number | null>>();

const narrowed = query({
  returns: z.object({ rank: z.number() }),
  handler: async (ctx) => (await ctx.table("notes").get("a"))!,
});
holds<Same<ResultOf<typeof narrowed>, { rank: number }>>();

const signedIn = query({ auth: "required", handler: (ctx) => ctx.principal.id });
// @ts-expect-error: there may be no principal
query({ handler: (ctx) => ctx.principal.id });

const addBoard = mutation({
  args: mini.object({ name: mini.string(), copies: mini._default(mini.number(), 1) }),
  handler: (ctx, { name, copies }) => ctx.table("boards").insert({ name: name.repeat(copies) }),
});
holds<Same<ArgsOf<typeof addBoard>, { name: string; copies?: number | undefined }>>();
holds<Same<ResultOf<typeof addBoard>, DocumentId<"boards">>>();

const tick = mutation({
  internal: true,
  args: z.object({ left: z.number() }),
  handler: async (ctx, { left }) => {
    await ctx.table("notes").delete("a");
    if (left > 0) ctx.scheduler.runAfter(1000, tick, { left: left - 1 });
    // @ts-expect-error: its own arguments are checked
    ctx.scheduler.runAfter(1000, tick, { left: "0" });
    // @ts-expect-error: a query cannot be scheduled
    ctx.scheduler.runAfter(1000, maybe);
  },
});
holds<Same<ResultOf<typeof tick>, null>>();

const secret = query({ internal: true, handler: () => 1 });
const open = query({ args: z.object({ board: v.id("boards") }), handler: () => 1 });
const app = defineApp({
  schema,
  functions: { all: { views, maybe, narrowed, signedIn, addBoard, tick, secret, open } },
  authorize: () => true,
});
const api = createApi<typeof app>();
declare const store: Client<typeof app>;

const result = await store.query(api.all.views);
holds<Same<typeof result, ResultOf<typeof views>>>();
await store.mutate.all.addBoard({ name: "a" });
// @ts-expect-error: internal
void api.all.secret;
// @ts-expect-error: internal
void store.mutate.all.tick;
// @ts-expect-error: a query is no mutation
void store.mutate.all.views;
// @ts-expect-error: a mutation is no query
await store.query(api.all.addBoard, { name: "a" });
// @ts-expect-error: a wrong argument
await store.mutate.all.addBoard({ name: 1 });
// @ts-expect-error: missing arguments
await store.query(api.all.open);
// @ts-expect-error: another table's id
await store.query(api.all.open, { board: noteId });

export const loop = mutation({
  handler: (ctx) => {
    ctx.scheduler.runAfter(1, loop);
    return 1;
  },
});
holds<Same<ResultOf<typeof loop>, number>>();

export const silent = mutation({ returns: z.null(), handler: async () => {} });
holds<Same<ResultOf<typeof silent>, null>>();
// @ts-expect-error: nothing is null, which is no number
mutation({ returns: z.number(), handler: async () => {} });
