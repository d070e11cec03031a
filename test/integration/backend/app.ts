import { AppError, defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import { z } from "zod";

export const schema = defineSchema({
  posts: defineTable(z.object({ channel: z.string(), rank: z.number(), text: z.string() }))
    .index("by_rank", ["channel", "rank"])
    .searchIndex("by_text", { fields: ["text"], filterFields: ["channel"] }),
  bans: defineTable(z.object({})),
  events: defineTable(z.object({ name: z.string(), storeId: z.string(), by: z.string().nullable() })),
});
export const { query, mutation, action } = functionsFor(schema);

const post = z.object({ id: z.string(), channel: z.string(), rank: z.number(), text: z.string() });

export const posts = {
  list: query({
    args: z.object({ order: z.enum(["asc", "desc"]).default("asc"), limit: z.number().optional() }),
    handler: async (ctx, { order, limit }) => {
      if (await ctx.table("bans").get("everyone")) throw new AppError("banned", "No entry.");
      const plan = ctx.table("posts").query().withIndex("by_rank", ["open"]).order(order);
      return limit === undefined ? plan : plan.limit(limit);
    },
  }),
  near: query({
    args: z.object({ id: z.string() }),
    handler: (ctx, { id }) =>
      ctx.table("posts").scan({ cursor: { itemKey: id }, aroundCursor: { before: 4, after: 4 } }),
  }),
  computed: query({ handler: (ctx) => ctx.table("posts").list() }),
  search: query({
    args: z.object({ text: z.string(), channel: z.string().optional(), limit: z.number().optional() }),
    handler: async (ctx, { text, channel, limit }) =>
      (
        await ctx
          .table("posts")
          .search("by_text", text, { filter: channel === undefined ? {} : { channel }, limit })
      ).map(({ id }) => id),
  }),
  write: mutation({
    args: z.object({ put: z.array(post).default([]), remove: z.array(z.string()).default([]) }),
    handler: async (ctx, { put, remove }) => {
      for (const { id, ...fields } of put) await ctx.table("posts").upsert(id, fields);
      for (const id of remove) await ctx.table("posts").delete(id);
    },
  }),
};

/** Posts with ids that sort by number, and ranks tied in fours. */
export function somePosts(count: number, channel = "open") {
  return Array.from({ length: count }, (_, index) => ({
    id: `${channel}-${String(index).padStart(3, "0")}`,
    channel,
    rank: Math.floor(index / 4),
    text: `body of ${channel} ${index};`,
  }));
}

const named = z.object({ name: z.string() });
const record = mutation({
  args: named,
  handler: (ctx, { name }) =>
    ctx.table("events").insert({ name, storeId: ctx.storeId, by: ctx.principal?.id ?? null }),
});
const recordInternally = mutation({
  internal: true,
  args: named,
  handler: (ctx, { name }) => ctx.table("events").insert({ name, storeId: ctx.storeId, by: "server" }),
});
const list = query({ handler: (ctx) => ctx.table("events").query() });

export const events = {
  list,
  record,
  recordInternally,
  recordLater: mutation({
    args: named.extend({ delayMs: z.number() }),
    handler: (ctx, { name, delayMs }) => ctx.scheduler.runAfter(delayMs, record, { name }),
  }),
  setBan: mutation({
    args: z.object({ id: z.string(), isBanned: z.boolean() }),
    handler: async (ctx, { id, isBanned }) =>
      void (await (isBanned ? ctx.table("bans").upsert(id, {}) : ctx.table("bans").delete(id))),
  }),
  mayEnter: query({
    internal: true,
    args: z.object({ room: z.string() }),
    handler: async (ctx) => !(await ctx.table("bans").get(ctx.principal?.id ?? "nobody")),
  }),
  /** Records that it has started, and runs until the event "release" exists. */
  wait: action({
    handler: async (ctx) => {
      await ctx.runMutation(record, { name: "started" });
      while (!(await ctx.runQuery(list)).some(({ name }) => name === "release"))
        await new Promise((resolve) => setTimeout(resolve, 20));
      await ctx.runMutation(record, { name: "finished" });
    },
  }),
  report: action({
    handler: async (ctx) => {
      const seen = (await ctx.table("events").list()).map(({ name }) => name);
      await ctx.runMutation(recordInternally, { name: "reported" });
      return { seen, greeting: (ctx.env as { GREETING?: string }).GREETING, by: ctx.principal?.id };
    },
  }),
};

export const options = {
  schema,
  functions: { posts, events },
  authenticate: ({ token }) => (token && token !== "bad" ? { id: token } : null),
  authorize: ({ storeId }) => storeId !== "closed",
  origins: ["https://friend.example"],
  presence: {
    cursor: { state: z.object({ at: z.number(), note: z.string().optional() }), access: events.mayEnter },
  },
};

export const app = defineApp(options);
