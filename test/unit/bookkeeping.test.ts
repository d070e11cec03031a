import { AppError, defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import { createTestApp } from "tidewire/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { Committer } from "../../src/engine/writes/committer.ts";
import { RecentRows } from "../../src/engine/writes/recent-rows.ts";
import { RowImage } from "../../src/values/row-image.ts";
import { DAY_MS } from "../../src/values/runtime.ts";

const schema = defineSchema({ counters: defineTable(z.object({ count: z.number() })) });
const increment = functionsFor(schema).mutation({
  args: z.object({ paddingChars: z.number().default(0) }),
  handler: async (ctx, { paddingChars }) => {
    const count = ((await ctx.table("counters").get("a"))?.count ?? 0) + 1;
    await ctx.table("counters").upsert("a", { count });
    return { count, padding: "x".repeat(paddingChars) };
  },
});
const refuseAtZero = functionsFor(schema).mutation({
  args: z.object({ code: z.string() }),
  handler: async (ctx, { code }) => {
    if (!(await ctx.table("counters").get("a"))) throw new AppError(code, "Not yet.");
    return "done";
  },
});
const app = defineApp({ schema, functions: { increment, refuseAtZero }, authorize: () => true });

function start() {
  const t = createTestApp(app);
  onTestFinished(() => t.dispose());
  const countFor = async (idempotencyKey: string) =>
    (await t.mutation(increment, {}, { idempotencyKey })).count;
  return { t, countFor };
}

test("a record is found while the head carries it, and after it has made way", async () => {
  const { t, countFor } = start();
  expect(await countFor("first")).toBe(1);
  await t.mutation(increment, {});
  await t.crash();
  expect([await countFor("first"), await countFor("second")]).toEqual([1, 3]);
  await t.crash();
  expect([await countFor("first"), await countFor("second")]).toEqual([1, 3]);
});

test("a carried record expires like any other", async () => {
  const { t, countFor } = start();
  await countFor("key");
  await t.advance(7 * DAY_MS - 1000);
  expect(await countFor("key")).toBe(1);
  await t.advance(2000);
  expect(await countFor("key")).toBe(2);
});

test("a key keeps a final rejection, but not one that tells the caller to try again", async () => {
  const { t } = start();
  const outcomeOf = (code: string) =>
    t.mutation(refuseAtZero, { code }, { idempotencyKey: code }).catch((error) => error.code);
  const codes = ["sold_out", "rate_limited", "unavailable"];
  expect(await Promise.all(codes.map(outcomeOf))).toEqual(codes);
  await t.mutation(increment, {});
  expect(await Promise.all(codes.map(outcomeOf))).toEqual(["sold_out", "done", "done"]);
});

test("a record too large to carry replaces the carried one of its key", async () => {
  const { t } = start();
  const client = t.client();
  const counts: number[] = [];
  for (const paddingChars of [0, 10_000, 0, 10_000]) {
    t.loseNextAcknowledgement(client);
    const { confirmed } = await client.mutate.increment({ paddingChars });
    await t.settle();
    await t.crash();
    counts.push(((await confirmed) as { value: { count: number } }).value.count);
  }
  expect(counts).toEqual([1, 2, 3, 4]);
});

test("A4 large answers are spread over rounds, in the order of their calls", async () => {
  const { t } = start();
  const commit = vi.spyOn(Committer.prototype, "commit");
  onTestFinished(() => commit.mockRestore());
  const call = async () => {
    const { count } = await t.mutation(increment, { paddingChars: 2 ** 20 });
    return { count, commits: commit.mock.calls.length };
  };
  const answers = await Promise.all(Array.from({ length: 20 }, call));
  expect(answers.map(({ count }) => count)).toEqual(answers.map((_, index) => index + 1));
  const together = Map.groupBy(answers, ({ commits }) => commits).values();
  expect(Array.from(together, ({ length }) => length)).toEqual([8, 8, 4]);
});

test("recent rows spare a read until they are deleted or outgrow their share", () => {
  const asked: string[] = [];
  const rows = new RecentRows({ get: (_table, id) => void asked.push(id), read: () => [] }, 2000);
  const write = (id: string, text?: string) =>
    rows.committed([
      { table: "t", id, before: undefined, after: text ? new RowImage(id, 1, 2, 3, { text }) : undefined },
    ]);
  for (let count = 0; count < 100; count++) write("kept", `${count}`);
  write("deleted", "soon");
  write("deleted");
  expect(rows.get("t", "kept")?.wireText()).toBe('["kept",1,2,3,{"text":"99"}]');
  expect(rows.get("t", "deleted")).toBeUndefined();
  write("large", "x".repeat(2000));
  expect(rows.get("t", "kept")).toBeUndefined();
  expect(asked).toEqual(["deleted", "kept"]);
});
