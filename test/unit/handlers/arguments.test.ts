import { createApi, defineSchema, defineTable, functionsFor } from "tidewire";
import { expect, test } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { open, outcomeOf, refusal } from "./setup.ts";

const schema = defineSchema({});
const builders = functionsFor(schema);
const { query, mutation } = builders;
const handler = (_ctx, args) => args;

function parsed(args, given) {
  const echo = mutation({ args, handler });
  return open(schema, { echo }).mutation(echo, given);
}

const point = z.object({ x: z.number() });
const length = z.string().transform((text) => text.length);

test.each(["query", "mutation", "action"])("each %s refuses an undeclared argument", async (kind) => {
  const [some, none] = [builders[kind]({ args: point, handler }), builders[kind]({ handler })];
  const t = open(schema, { some, none });
  await expect(t[kind](some, { x: 1, y: 2 })).rejects.toMatchObject(refusal("invalid_argument", "args.y"));
  await expect(t[kind](none, { y: 2 })).rejects.toMatchObject(refusal("invalid_argument"));
});

test("a job's undeclared argument is refused when it is scheduled", async () => {
  const job = mutation({ args: point, handler });
  const scheduling = open(schema, { job }).run((ctx) => ctx.scheduler.runAfter(0, job, { x: 1, y: 2 }));
  await expect(scheduling).rejects.toMatchObject(refusal("invalid_argument", "args.y"));
});

const extras = [
  ["args.at[0].y", z.object({ at: z.array(point) }), { at: [{ x: 1, y: 2 }] }, { at: [{ x: 1 }] }],
  ["args.$y", mini.object({ $x: mini.number() }), { $x: 1, $y: 2 }, { $x: 1 }],
  ["args.y", z.object({ text: length }), { text: "abc", y: 2 }, { text: 3 }],
  ["args.$y", z.object({ text: length }), { text: "abc", $y: 2 }, { text: 3 }],
  ["args.y", point.transform(({ x }) => ({ renamed: x })), { x: 1, y: 2 }, { renamed: 1 }],
  [
    "args.at.u",
    z.object({ text: length, at: z.union([point, z.object({ u: z.number() })]) }),
    { text: "", at: { x: 1, u: 2 } },
    { text: 0, at: { x: 1 } },
  ],
] as const;

test.each(extras)(
  "%s is refused, unless the client's own validator strips it",
  async (path, args, given, value) => {
    await expect(parsed(args, given)).rejects.toMatchObject(refusal("invalid_argument", path));
    const echo = mutation({ args, handler });
    const client = open(schema, { echo }).client({ optimistic: { echo } });
    expect(await outcomeOf(client.mutate.echo(given))).toEqual({ status: "accepted", value });
  },
);

const settings = z.object({
  name: z.string(),
  size: z.number().default(1),
  tags: z.array(z.string()).prefault([]),
});
const tree = z.object({
  size: z.number().default(1).optional(),
  get children() {
    return z.array(tree).optional();
  },
});
const chain = z.lazy(() => settings.partial().extend({ next: chain.optional() }));

test.each([
  ["an object", settings.partial(), { name: "a" }],
  ["zod/mini", mini.partial(mini.object({ size: mini._default(mini.number(), 1) })), {}],
  ["a refined object", settings.partial().refine(({ name }) => name), { name: "a" }],
  ["a tuple", z.object({ all: z.tuple([settings.partial()]) }), { all: [{}] }],
  ["a record", z.record(z.string(), settings.partial()), { $x: {} }],
  [
    "a union",
    z.discriminatedUnion("kind", [settings.partial().extend({ kind: z.literal("a") })]),
    { kind: "a" },
  ],
  ["a recursive object", tree, { children: [{ children: [{ size: 2 }] }] }],
  ["a lazy object", chain, { next: { next: {} } }],
  ["a loose object", settings.partial().loose(), { other: { any: 1 } }],
  ["any value", z.object({ value: z.unknown() }), { value: JSON.parse('{"__proto__":{"$date":1}}') }],
])("what is absent from %s stays absent", async (_name, args, given) => {
  expect(await parsed(args, given)).toEqual(given);
});

test("other defaults, checks and transforms still apply", async () => {
  const args = z
    .object({ patch: settings.partial(), whole: settings, text: length })
    .refine(({ text }) => text > 0);
  const given = { patch: {}, whole: { name: "a" } };
  const whole = { name: "a", size: 1, tags: [] };
  expect(await parsed(args, { ...given, text: "abc" })).toEqual({ patch: {}, whole, text: 3 });
  await expect(parsed(args, { ...given, text: "" })).rejects.toMatchObject(refusal("invalid_argument"));
  const renaming = z.preprocess(({ old }: any) => ({ x: old }), point);
  expect(await parsed(renaming, { old: 1 })).toEqual({ x: 1 });
  expect(await parsed(z.object({ at: point.catch({ x: 0 }) }), { at: { x: "bad" } })).toEqual({
    at: { x: 0 },
  });
});

test.each([
  [
    "a record",
    z.record(z.string(), z.number()),
    [
      ["a", "b"],
      ["b", "a"],
    ],
    2,
  ],
  [
    "an object",
    z.object({ a: z.number(), b: z.number() }),
    [
      ["a", "b"],
      ["a", "b"],
    ],
    1,
  ],
])(
  "callers share a run only if its handler cannot see the order of the keys of %s",
  async (_name, args, seen, runs) => {
    const t = open(schema, { keys: query({ args, handler: (_ctx, given) => Object.keys(given) }) });
    const client = t.client();
    const results: unknown[] = [];
    const { handlerRuns } = await t.measure(() => {
      for (const [at, given] of [
        { a: 1, b: 2 },
        { b: 2, a: 1 },
      ].entries())
        client.subscribe(createApi<any>().keys, given, (keys) => (results[at] = keys));
    });
    await t.advance(100);
    expect(results).toEqual(seen);
    expect(handlerRuns.keys).toBe(runs);
  },
);

test("a record's key that its validator rewrites is kept, in arguments and in rows", async () => {
  const scores = z.object({ scores: z.record(z.string().toLowerCase(), z.number()) });
  const gameSchema = defineSchema({ games: defineTable(scores) });
  const add = functionsFor(gameSchema).mutation({
    args: scores,
    handler: (ctx, game) => ctx.table("games").insert({ scores: { ...game.scores, Cy: 3 } }),
  });
  const t = open(gameSchema, { add });
  await outcomeOf(t.client({ optimistic: { add } }).mutate.add({ scores: { Ann: 1, bob: 2 } }));
  expect(await t.run((ctx) => ctx.table("games").list())).toMatchObject([
    { scores: { ann: 1, bob: 2, cy: 3 } },
  ]);
});

test("a default inside a union stays absent under partial", async () => {
  const args = z.object({ color: z.string().default("grey").or(z.null()) });
  expect([await parsed(args.partial(), {}), await parsed(args, {})]).toEqual([{}, { color: "grey" }]);
});

test("a misspelt option of a job is refused", async () => {
  const job = mutation({ args: point, handler });
  const scheduling = open(schema, { job }).run((ctx) =>
    ctx.scheduler.runAfter(0, job, { x: 1 }, { id: "k" }),
  );
  await expect(scheduling).rejects.toMatchObject(refusal("invalid_argument", '"id"'));
});

test("a result whose keys would be repaired into one is refused", async () => {
  const groups = query({ handler: () => ({ "\ud83d": 1, "\ud83e": 2 }) });
  await expect(open(schema, { groups }).query(groups)).rejects.toMatchObject(
    refusal("invalid_value", "keys"),
  );
});
