import { AppError, defineApp, defineSchema, defineTable, functionsFor, v } from "tidewire";
import type { MutationContext, QueryContext } from "tidewire";
import { z } from "zod";
import { countRun } from "./probe.ts";

export const schema = defineSchema(
  {
    notes: defineTable(z.object({ board: z.string(), rank: z.number(), title: z.string().optional() }))
      .index("by_board", ["board", "rank"])
      .index("by_title", ["title"]),
    people: defineTable(
      z.object({
        email: z.string().optional(),
        name: v.string({ maxBytes: 8 }).optional(),
        role: z.string().default("member"),
        born: z.date().optional(),
        home: z.object({ city: z.string().nullable() }).optional(),
      }),
    )
      .index("by_email", ["email"], { unique: true })
      .index("by_born", ["born"])
      .index("by_city", ["home.city"])
      .index("by_creation", ["_createdAt"]),
    cars: defineTable(z.object({ model: z.string(), constructor: z.string().optional() })),
    things: defineTable(z.looseObject({ key: z.any().optional(), label: z.string().optional() }))
      .index("by_key", ["key"])
      .sortKey("label"),
  },
  { strict: false },
);
const { query, mutation } = functionsFor(schema);
type Schema = typeof schema;

const row = { table: z.string().default("notes"), id: z.string() };
const plan = z.object({
  table: z.string().default("notes"),
  index: z.string().optional(),
  prefix: z.array(z.any()).optional(),
  range: z.any().optional(),
  order: z.enum(["asc", "desc"]).default("asc"),
  limit: z.number().optional(),
  scan: z.any().optional(),
});

function planOf(ctx: QueryContext<Schema>, args: z.output<typeof plan>) {
  const table = ctx.table(args.table);
  if (args.scan) return table.scan(args.scan);
  const whole = table.query();
  const indexed = args.index ? whole.withIndex(args.index as never, args.prefix as never) : whole;
  const ordered = indexed.range(args.range ?? {}).order(args.order);
  return args.limit === undefined ? ordered : ordered.limit(args.limit);
}

/** Handlers that a test inside workerd has put here, to be run by the store. */
export const scripts = new Map<string, (ctx: never) => unknown>();
const script = z.object({ name: z.string(), payload: z.any().optional() });

const functions = {
  /** Applies each write in turn. Without a value, it deletes. */
  write: mutation({
    args: z.object({
      writes: z.array(z.object({ ...row, value: z.any().optional() })),
      fail: z.any().optional(),
    }),
    handler: async (ctx, { writes, fail }) => {
      for (const { table, id, value } of writes) {
        await (value ? ctx.table(table).upsert(id, value) : ctx.table(table).delete(id));
      }
      if (fail) throw new AppError("refused", "Told to fail.", fail);
    },
  }),
  edit: mutation({
    args: z.object({ ...row, fields: z.any(), revision: z.number().optional() }),
    handler: (ctx, { table, id, fields, revision }) => ctx.table(table).update(id, fields, { revision }),
  }),
  /** Counts up to `most`, and refuses to go further. */
  increment: mutation({
    args: z.object({ most: z.number().optional(), note: z.string().optional() }),
    handler: async (ctx, { most = Infinity, note }) => {
      countRun(ctx, "increment");
      const counter = await ctx.table("counters").get("main");
      const count = Number(counter?.count ?? 0) + 1;
      if (count > most) throw new AppError("full", "The counter is full.", { count });
      await ctx.table("counters").upsert("main", { count });
      if (note) await ctx.table("log").insert({ note });
      return count;
    },
  }),
  view: query({ args: plan, handler: (ctx, args) => (countRun(ctx, "view"), planOf(ctx, args)) }),
  nestedView: query({ args: plan, handler: (ctx, args) => ({ inner: [{ rows: planOf(ctx, args) }] }) }),
  computed: query({
    args: plan,
    handler: (ctx, args) => (countRun(ctx, "computed"), planOf(ctx, args).toArray()),
  }),
  titles: query({
    args: plan,
    handler: async (ctx, args) => {
      countRun(ctx, "titles");
      const rows = await planOf(ctx, args).toArray();
      return { board: { notes: rows.map(({ id, title }) => ({ id, title })) } };
    },
  }),
  get: query({
    args: z.object(row),
    handler: (ctx, { table, id }) => (countRun(ctx, "get"), ctx.table(table).get(id)),
  }),
  /** Does what the row "mode" of "settings" says. */
  moody: query({
    handler: async (ctx) => {
      countRun(ctx, "moody");
      const mode = (await ctx.table("settings").get("mode"))?.mode;
      if (mode === "crash") throw new Error("A secret detail.");
      if (mode === "hang") await new Promise(() => {});
      if (mode === "personal") return ctx.principal;
      if (mode === "refuse" && ctx.principal?.id !== "ann") throw new AppError("not_ann", "Only Ann.");
      return "anyone";
    },
  }),
  membersOnly: query({ auth: "required", handler: (ctx) => (countRun(ctx, "membersOnly"), "inside") }),
  /** A build can replace this, to stand for a deploy. */
  release: query({ handler: () => Reflect.get(globalThis, "RELEASE") ?? "first" }),
  /** Its types refuse this too. */
  viewWithReturns: query({
    returns: z.any(),
    handler: (ctx): unknown => ({ rows: ctx.table("notes").query() }),
  }),
  publicName: query({
    returns: z.object({ name: z.string() }),
    handler: () => ({ name: "Ann", secret: new Map() }),
  }),
  hidden: query({ internal: true, handler: () => "hidden" }),
  scripted: {
    query: query({ args: script, handler: (ctx, { name }) => scripts.get(name)!(ctx as never) }),
    mutation: mutation({ args: script, handler: (ctx, { name }) => scripts.get(name)!(ctx as never) }),
  },
};

export const app = defineApp({
  schema,
  functions,
  // A token is a user's id, and optionally a role: "ann" or "ann:admin".
  authenticate: ({ token }) => {
    const [id, role] = token?.split(":") ?? [];
    return id ? { id, claims: { role } } : null;
  },
  authorize: () => true,
});

export type App = typeof app;
export type Reading = QueryContext<Schema>;
export type Writing = MutationContext<Schema>;
