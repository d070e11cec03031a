import { defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import { z } from "zod";

export const schema = defineSchema({
  posts: defineTable(z.object({ channel: z.string(), text: z.string(), rank: z.number() })).searchIndex(
    "by_text",
    {
      fields: ["text"],
      filterFields: ["channel"],
    },
  ),
});
const { query, mutation, action } = functionsFor(schema);
const inChannel = z.object({ channel: z.string() });

const list = query({ args: inChannel, handler: (ctx) => ctx.table("posts").query() });
const listOrNothing = query({ handler: (ctx) => (ctx.principal ? ctx.table("posts").query() : []) });
const count = query({ handler: (ctx) => ctx.table("posts").query().count() });

const search = query({
  handler: async (ctx) => {
    const posts = ctx.table("posts");
    // @ts-expect-error: no such search index
    await posts.search("by_rank", "tea");
    // @ts-expect-error: not a filter field
    await posts.search("by_text", "tea", { filter: { rank: 1 } });
    // @ts-expect-error: a channel is a string
    await posts.search("by_text", "tea", { filter: { channel: 1 } });
    return posts.search("by_text", "tea", { filter: { channel: "a" }, limit: 5 });
  },
});

const sweep = mutation({
  internal: true,
  args: inChannel,
  handler: async (ctx, args) => {
    ctx.scheduler.runAfter(1000, sweep, args, { key: "again" });
    // @ts-expect-error: the job's arguments are checked
    ctx.scheduler.runAt(ctx.now, sweep, { channel: 1 });
    // @ts-expect-error: a query is no job
    ctx.scheduler.runAfter(0, count);
    // @ts-expect-error: a mutation cannot search
    await ctx.table("posts").search("by_text", "tea");
    // @ts-expect-error: only actions have env
    void ctx.env;
  },
});

const summarize = action({
  args: inChannel,
  handler: async (ctx, args) => {
    const rows = await ctx.runQuery(list, args);
    await ctx.runMutation(sweep, args);
    // @ts-expect-error: not a mutation
    await ctx.runMutation(list, args);
    // @ts-expect-error: its arguments are required
    await ctx.runQuery(list);
    // @ts-expect-error: an action writes through mutations
    await ctx.table("posts").delete("id");
    // @ts-expect-error: not in the registered env
    void ctx.env.OTHER;
    return { key: ctx.env.API_KEY, ranks: rows.map(({ rank }) => rank) };
  },
});

export const app = defineApp({
  schema,
  functions: { list, listOrNothing, count, search, sweep, summarize },
  authorize: () => true,
  presence: { cursor: { state: z.object({ x: z.number() }) } },
  crons: {
    nightly: { schedule: "0 3 * * *", fn: sweep, args: { channel: "a" } },
    // @ts-expect-error: a query is no job
    counting: { schedule: "0 3 * * *", fn: count },
  },
});

declare module "tidewire" {
  interface Register {
    app: typeof app;
    env: { API_KEY: string };
  }
}
