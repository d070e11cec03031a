import { createApi, defineSchema, defineTable, functionsFor } from "tidewire";
import { expect, test } from "vitest";
import { z } from "zod";
import { open } from "./setup.ts";

const item = z.object({ rank: z.number(), place: z.string(), visits: z.number() });
const schema = defineSchema({ items: defineTable(item).index("by_rank", ["rank"]).sortKey("place") });
const { query, mutation, action } = functionsFor(schema);
const put = mutation({
  args: item.extend({ id: z.string() }),
  handler: (ctx, row) => ctx.table("items").upsert(row.id, row),
});
const all = query({ handler: (ctx) => ctx.table("items").query() });

// More than a loop's first page.
const ROWS = 70;
const nameOf = (rank) => String(1000 + rank);
const at = (rank, visits = 0) => ({ rank, place: nameOf(rank), visits });

async function filled(functions = {}) {
  const t = open(schema, { put, all, ...functions });
  await t.run(async (ctx) => {
    for (let rank = 0; rank < ROWS; rank++)
      await ctx.table("items").insert({ id: nameOf(rank), ...at(rank) });
  });
  return t;
}

const middle = { itemKey: nameOf(30), sortKey: nameOf(30) };
const loops = {
  "an index": (items) => items.query().withIndex("by_rank"),
  "an index backwards": (items) => items.query().withIndex("by_rank").order("desc"),
  "a filtered plan": (items) => items.query().withIndex("by_rank").filter(Boolean),
  ids: (items) => items.query(),
  "a scan": (items) => items.scan(),
  "a scan around a cursor": (items) =>
    items.scan({ cursor: middle, aroundCursor: { before: 99, after: 99 } }),
};

/** Moves each row across the others, and adds a row on each side of it. */
async function churn(rows, write) {
  let count = 0;
  for await (const { id, rank, visits } of rows) {
    if (++count > ROWS) break;
    await write({ id, ...at((rank + 45) % 90, visits + 1) });
    for (const step of [-40, 40]) await write({ id: `${nameOf(rank + step)}+${id}`, ...at(rank + step) });
  }
}

function expectEachOldRowOnce(rows) {
  expect(rows).toHaveLength(3 * ROWS);
  expect(rows.filter(({ id, visits }) => visits !== (id.includes("+") ? 0 : 1))).toEqual([]);
}

test.each(Object.entries(loops))(
  "a loop over %s visits each row once, on both sides",
  async (_name, over) => {
    const loop = mutation({
      handler: (ctx) => churn(over(ctx.table("items")), (row) => ctx.table("items").upsert(row.id, row)),
    });
    const t = await filled({ loop });
    const client = t.client({ optimistic: { loop } });
    client.subscribe(createApi<any>().all, {}, () => {});
    await t.goOnline(client);
    await t.goOffline(client);
    await client.mutate.loop();
    expectEachOldRowOnce(await client.query((ctx) => ctx.table("items").list()));
    await t.goOnline(client);
    expectEachOldRowOnce(await t.query(all));
  },
);

test.each(Object.entries(loops))("an action's loop over %s visits each row once", async (_name, over) => {
  const loop = action({
    handler: (ctx) => churn(over(ctx.table("items")), (row) => ctx.runMutation(put, row)),
  });
  const t = await filled({ loop });
  await t.action(loop);
  expectEachOldRowOnce(await t.query(all));
});

test("a loop gives rows as they are now, in their first order, without those that have left", async () => {
  const t = await filled();
  const seen = await t.run(async (ctx) => {
    const items = ctx.table("items");
    const ranks: number[] = [];
    for await (const { rank } of items.query().withIndex("by_rank").range({ gte: 0, lt: 5 })) {
      if (ranks.push(rank) > 1) continue;
      await items.update(nameOf(1), { rank: 4.5 });
      await items.delete(nameOf(2));
      await items.update(nameOf(3), { rank: 99 });
      await items.update(nameOf(9), { rank: 2.5 });
    }
    return ranks;
  });
  expect(seen).toEqual([0, 4.5, 4]);
});
