import { createApi, defineSchema, defineTable, functionsFor } from "tidewire";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { idsOf } from "../backend/setup.ts";
import { open, refusal } from "./setup.ts";

const schema = defineSchema({
  notes: defineTable(z.object({ owner: z.string(), text: z.string() }))
    .sortKey("owner")
    .index("by_owner", ["owner", "text"])
    .searchIndex("words", { fields: ["text"], filterFields: ["owner"] }),
  values: defineTable(z.object({ group: z.string(), value: z.unknown() })).index("by_value", [
    "group",
    "value",
  ]),
});
const { query, action } = functionsFor(schema);
const api = createApi<any>();

describe("a missing value", () => {
  const reads = {
    exactSortKey: (notes) => notes.scan({ exactSortKey: undefined }).toArray(),
    prefix: (notes) => notes.scan({ prefix: undefined }).toArray(),
    "prefix.sortKey": (notes) => notes.scan({ prefix: { sortKey: undefined } }).toArray(),
    "prefix.itemKey": (notes) => notes.scan({ prefix: { itemKey: undefined } }).toArray(),
    "a misspelt option": (notes) => notes.scan({ sortKey: "ann" }).toArray(),
    "an index's prefix": (notes) => notes.query().withIndex("by_owner", [undefined]).toArray(),
    "the end of an index's prefix": (notes) =>
      notes.query().withIndex("by_owner", ["ann", undefined]).count(),
  };
  const searches = {
    "a search's filter": (notes) => notes.search("words", "hi", { filter: undefined }),
    "a field of a search's filter": (notes) => notes.search("words", "hi", { filter: { owner: undefined } }),
  };

  test.each(Object.entries({ ...reads, ...searches }))("in %s is refused", async (name, read) => {
    const handler = (ctx) => read(ctx.table("notes"));
    const functions = { query: query({ handler }), action: action({ handler }) };
    const t = open(schema, functions);
    const runs = [() => t.query(functions.query), () => t.action(functions.action)];
    if (name in reads)
      runs.push(
        () => t.run(handler),
        () => t.client().query(handler),
      );
    for (const run of runs) await expect(run()).rejects.toMatchObject(refusal("invalid_argument"));
  });

  test("is refused as what a client follows", () => {
    const client = open(schema).client();
    expect(() => client.subscribeToTable(undefined, () => {})).toThrow("undefined");
    expect(() => client.subscribeToScanEntries(undefined, () => {})).toThrow("undefined");
  });

  test("is allowed where it selects nothing by equality", async () => {
    const counts = await open(schema).run(async (ctx) => {
      const notes = ctx.table("notes");
      await notes.insert({ owner: "ann", text: "hi" });
      return [
        await notes
          .query()
          .withIndex("by_owner", undefined)
          .range({ gt: undefined })
          .after(undefined)
          .count(),
        (await notes.scan({ cursor: undefined, limit: undefined }).toArray()).length,
      ];
    });
    expect(counts).toEqual([1, 1]);
  });
});

describe("a bound", () => {
  const values = { null: null, no: false, yes: true, big: 5n, one: 1, nine: 9, date: new Date(5), text: "m" };

  test.each([
    [{ lt: new Date(9) }, ["date"]],
    [{ lte: 1 }, ["one"]],
    [{ gt: 1 }, ["nine"]],
    [{ gte: 0n }, ["big"]],
    [{ gte: false }, ["no", "yes"]],
    [{ lt: "z" }, ["text"]],
    [{ lt: "z", gt: undefined }, ["text"]],
    [{ lte: null }, ["null"]],
    [{ gt: null }, ["no", "yes", "big", "one", "nine", "date", "text"]],
    [{ gt: null, gte: 9 }, ["nine"]],
    [{ gte: 9, gt: null }, ["nine"]],
    [{ gte: 9, lt: "a" }, ["nine", "date"]],
  ])("%o selects %j, in a plan and in a view", async (bounds, ids) => {
    const plan = (ctx) => ctx.table("values").query().withIndex("by_value", ["g"]).range(bounds);
    const t = open(schema, { view: query({ handler: plan }) });
    const client = t.client();
    let live;
    client.subscribe(api.view, {}, (rows) => (live = rows));
    await t.settle();
    await t.run(async (ctx) => {
      for (const [id, value] of Object.entries(values))
        await ctx.table("values").insert({ id, group: "g", value });
    });
    await t.advance(100);
    expect(idsOf(live)).toEqual(ids);
    expect(idsOf(await t.run((ctx) => plan(ctx).order("desc").toArray()))).toEqual(ids.toReversed());
  });
});
