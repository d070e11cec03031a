import { defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import * as z from "zod";

/** What a row of each shape holds, by its number. */
const BODIES = {
  text: () => "x".repeat(100_000),
  // One character outside Latin-1 makes V8 hold all of a string at two bytes each.
  wide: () => `${"x".repeat(100_000)}€`,
  objects: () => Array.from({ length: 4 }, () => Array.from({ length: 8000 }, () => ({}))),
  late: (n) => (n < 1800 ? "x" : "x".repeat(1_000_000)),
  small: () => "x",
};

const idOf = (n) => `r${String(n).padStart(6, "0")}`;
const upTo = (count, from = 0) => Array.from({ length: count }, (_, n) => from + n);

/** Release 2 adds an index, a search index and a migration. */
export function release(number) {
  const fields = { rank: z.number(), title: z.string(), body: z.any(), mark: z.number().optional() };
  const first = defineTable(z.object(fields))
    .index("by_rank", ["rank"])
    .searchIndex("titles", { fields: ["title"] });
  const second = first
    .index("by_title", ["title"])
    .searchIndex("ranked", { fields: ["title"], filterFields: ["rank"] });
  const schema = defineSchema({ docs: number === 1 ? first : second });
  const { query, mutation, action, migration } = functionsFor(schema);

  const docs = (ctx) => ctx.table("docs");
  const ranked = (ctx, limit?) => {
    const plan = docs(ctx).query().withIndex("by_rank");
    return limit === undefined ? plan : plan.limit(limit);
  };
  const reads = {
    count: (ctx) => ranked(ctx).count(),
    toArray: async (ctx) => (await ranked(ctx).toArray()).length,
    list: async (ctx) => (await docs(ctx).list()).length,
    scan: async (ctx) => (await docs(ctx).scan().toArray()).length,
    keys: async (ctx) => (await docs(ctx).scan().keys().toArray()).length,
    filter: (ctx) =>
      ranked(ctx)
        .filter(({ rank }) => rank % 2 === 0)
        .count(),
    page: async (ctx) => (await ranked(ctx, 2000).page()).items.length,
    gets: async (ctx) => (await Promise.all(upTo(2000).map((n) => docs(ctx).get(idOf(n))))).length,
    search: async (ctx) => (await docs(ctx).search("titles", "doc", { limit: 2000 })).length,
    async loop(ctx, { pauseMs = 0 }) {
      let count = 0;
      for await (const _ of ranked(ctx, pauseMs ? 60 : undefined))
        if (++count === 50 && pauseMs) await new Promise((resolve) => setTimeout(resolve, pauseMs));
      return count;
    },
    rows: (ctx, { limit }) => ranked(ctx, limit).toArray(),
    repeat: () => Array(5000).fill("x".repeat(1_000_000)),
  };
  const args = z.any();
  const read = { args, handler: (ctx, given) => reads[given.how](ctx, given) };

  const functions = {
    query: query(read),
    mutation: mutation(read),
    action: action(read),
    view: query({ args, handler: (ctx, { limit }) => ranked(ctx, limit) }),
    manyGets: query({
      args,
      async handler(ctx, { n }) {
        for (const each of upTo(1000, n * 1000)) await docs(ctx).get(idOf(each));
        return n;
      },
    }),
    exhaust: query({
      handler() {
        const held: number[][] = [];
        for (let count = 0; count < 2000; count++) held.push(Array(100_000).fill(count));
        return held.length;
      },
    }),
    ping: query({ handler: () => "pong" }),
    seed: mutation({
      args,
      async handler(ctx, { shape, from, count, rank }) {
        for (const n of upTo(count, from))
          await docs(ctx).insert({ id: idOf(n), rank: rank ?? n, title: "doc", body: BODIES[shape](n) });
      },
    }),
    update: mutation({
      args,
      async handler(ctx, { from = 0, count }) {
        for (const n of upTo(count, from)) await docs(ctx).update(idOf(n), { body: null });
      },
    }),
    mark: mutation({
      args,
      async handler(ctx, { from = 0, count }) {
        for (const n of upTo(count, from)) await docs(ctx).update(idOf(n), { mark: Math.random() });
      },
    }),
    remove: mutation({
      args,
      async handler(ctx, { from = 0, count }) {
        for (const n of upTo(count, from)) await docs(ctx).delete(idOf(n));
      },
    }),
    idle: action({ handler() {} }),
    schedule: mutation({
      args,
      handler(ctx, { atMs }) {
        for (const _ of upTo(100)) ctx.scheduler.runAt(new Date(atMs), functions.idle);
      },
    }),
    longResult: mutation({ handler: () => "x".repeat(1_900_000) }),
  };
  const markAll = migration({
    name: "mark-all",
    table: "docs",
    eachRow: (ctx, { id }) => ctx.table("docs").update(id, { mark: 1 }),
  });
  return defineApp({ schema, functions, authorize: () => true, migrations: number === 1 ? [] : [markAll] });
}
