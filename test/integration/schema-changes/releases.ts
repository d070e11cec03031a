import { AppError, defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import * as z from "zod";

// One app as it is deployed over time. 1: the first. 2: a field, indexes, migrations and a renamed
// mutation, without the table `drafts`. 3: as 2, with the bug in a migration fixed.

export const hooks = { resetStore: () => {} };

export function release(number) {
  const fields = { title: z.string(), rank: z.number(), email: z.string().optional() };
  const first = defineTable(z.object(fields)).index("by_order", ["title"]);
  const later = defineTable(z.object({ ...fields, runs: z.number().optional() }))
    .index("by_order", ["rank"])
    .index("by_email", ["email"], { unique: true })
    .searchIndex("words", { fields: ["title"] });
  const schema = defineSchema({
    items: (number === 1 ? first : later) as typeof later,
    ...(number === 1 && { drafts: defineTable(z.object({ text: z.string() })) }),
  });
  const { query, mutation, migration } = functionsFor(schema);
  const any = z.any();

  const rename = mutation({
    args: z.object({ id: z.string(), title: z.string() }),
    handler: (ctx, { id, title }) => ctx.table("items").update(id, { title }),
  });
  const setName = mutation({
    args: z.object({ id: z.string(), name: z.string() }),
    handler: (ctx, { id, name }) => ctx.table("items").update(id, { title: name }),
  });
  const functions = {
    seed: mutation({
      args: z.object({ from: z.number(), count: z.number() }),
      async handler(ctx, { from, count }) {
        for (let rank = from; rank < from + count; rank++) {
          await ctx.table("items").insert({ id: itemId(rank), title: `item n${rank}`, rank });
        }
      },
    }),
    write: mutation({
      args: any,
      handler: (ctx, { table = "items", method, args }) => ctx.table(table)[method](...args),
    }),
    read: query({ args: any, handler: (ctx, { table = "items", id }) => ctx.table(table).get(id) }),
    top: query({ handler: (ctx) => ctx.table("items").query().withIndex("by_order").order("desc").limit(2) }),
    topInMutation: mutation({ handler: (ctx) => ctx.table("items").query().withIndex("by_order").first() }),
    ordered: query({
      handler: async (ctx) =>
        (await ctx.table("items").query().withIndex("by_order").toArray()).map(({ id }) => id),
    }),
    all: query({ handler: (ctx) => ctx.table("items").list() }),
    search: query({
      args: any,
      handler: async (ctx, { text }) => (await ctx.table("items").search("words", text)).map(({ id }) => id),
    }),
    ...(number === 1 ? { setName, archive: mutation({ args: any, handler: () => {} }) } : { rename }),
  };

  // Not idempotent on purpose: a row that is migrated twice shows it.
  const countRuns = migration({
    name: "count-runs",
    table: "items",
    async eachRow(ctx, item) {
      if (item.title === "bad" && number === 2) throw new AppError("bad_title", "That title is bad.");
      if (item.title === "fatal") hooks.resetStore();
      await ctx.table("items").update(item.id, { runs: (item.runs ?? 0) + 1 });
    },
  });

  return defineApp({
    schema,
    functions,
    authorize: () => true,
    ...(number > 1 && {
      migrations: [countRuns],
      upgradeMutation({ name, args }) {
        if (name !== "setName") return undefined;
        const old = z.object({ id: z.string(), name: z.string() }).parse(args);
        return { fn: rename, args: { id: old.id, title: old.name } };
      },
    }),
  });
}

export const itemId = (rank) => `item-${String(rank).padStart(7, "0")}`;
