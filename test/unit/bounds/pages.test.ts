import { expect, test } from "vitest";
import { overLimit, start, subscriptionsTo } from "./stage.ts";

const PAGE_CHARS = 5_000_000;

/** Small rows come first, so that a page sized by the rows read so far would be far too large. */
async function smallThenLarge(limits = {}) {
  const stage = start(limits);
  await stage.fill(400, 1, 100);
  await stage.fill(30, 1_000_000, 500);
  return stage;
}

test("a handler reads large rows in pages that fit in memory, also after waking", async () => {
  const { t, functions, cost } = await smallThenLarge();
  await t.hibernate();
  const { mostCharsRead } = await cost(async () => expect(await t.query(functions.count)).toBe(430));
  expect(mostCharsRead).toBeLessThan(PAGE_CHARS);
});

test("a view reads large rows in pages, and no further than shows it to be too large", async () => {
  const { connect, cost } = await smallThenLarge({ resultBytes: 2_000_000 });
  const { mostCharsRead, rowsRead } = await cost(() => connect({ subscribe: subscriptionsTo("all") }));
  expect(mostCharsRead).toBeLessThan(PAGE_CHARS);
  expect(rowsRead).toBeLessThan(2 * 430);
});

test("large rows that small ones push out of a view are not all read at once", async () => {
  const { connect, cost, fill } = await smallThenLarge({ resultBytes: 12_000_000 });
  const socket = connect({ subscribe: subscriptionsTo("all") });
  const { mostCharsRead } = await cost(() => fill(100));
  expect(mostCharsRead).toBeLessThan(PAGE_CHARS);
  expect(socket.results()).toEqual(["resultBytes"]);
});

test("an action's reads count together when it makes them together", async () => {
  const { t, functions, fill } = start({ readBytes: 1_000_000 });
  await fill(30, 100_000);
  await expect(t.action(functions.getAtOnce, { count: 30 })).rejects.toMatchObject(overLimit("readBytes"));
  expect(await t.action(functions.getAtOnce, { count: 5 })).toBe(5);
  expect(await t.action(functions.getInTurn, { count: 30 })).toBe(30);
});
