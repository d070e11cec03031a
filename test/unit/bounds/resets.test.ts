import { expect, test } from "vitest";
import { api, pushOf, start, subscriptionsTo, upTo } from "./stage.ts";

const GIVEN_UP = { code: "internal", message: expect.stringMatching(/reset each time/) };

function watch(client, ref, args = {}) {
  const seen: { value?: unknown; error?: unknown } = {};
  client.subscribe(ref, args, (value) => (seen.value = value), { onError: (error) => (seen.error = error) });
  return seen;
}

test("a row that its search index cannot hold is rejected, and the rest of its batch commits", async () => {
  const { t, connect } = start();
  const note = (id, text) => ["note", { id, owner: "a", text }];
  const sender = connect({
    push: pushOf([note("a", "a"), note("b", "\ufdfa".repeat(340_000)), note("c", "c")]),
  });
  const other = connect({ push: pushOf([note("d", "word ".repeat(200_000))]) });
  await t.settle();
  const limitsOf = (socket) => socket.outcomes().map(({ error }) => error?.data.limit);
  expect(limitsOf(sender)).toEqual([undefined, "searchEntryBytes", undefined]);
  expect(limitsOf(other)).toEqual([undefined]);
  expect(t.logs).toEqual([]);
});

test("a mutation that resets the store is given up, and those around it run once", async () => {
  const { t, functions, counts } = start();
  const client = t.client();
  client.onFailedMutation(() => {});
  const handles = [
    await client.mutate.put({ from: 1 }),
    await client.mutate.fatalMutation({}),
    await client.mutate.put({ from: 2 }),
  ];
  await t.advance(120_000);
  expect(await Promise.all(handles.map(({ confirmed }) => confirmed))).toMatchObject([
    { status: "accepted" },
    { status: "rejected", error: GIVEN_UP },
    { status: "accepted" },
  ]);
  expect(counts.resets).toBe(3);
  expect(await t.query(functions.count)).toBe(2);
});

test("a job that resets the store is given up, and the next one runs", async () => {
  const { t, functions, counts } = start();
  await t.mutation(functions.schedule, { path: "fatalMutation", delayMs: 1000 });
  await t.mutation(functions.schedule, { path: "put", delayMs: 1000 });
  await t.advance(60_000);
  expect(counts.resets).toBe(3);
  expect(t.logs).toMatchObject([{ event: "job_failed", source: "fatalMutation" }]);
  expect(await t.query(functions.count)).toBe(1);
});

test("a live query that resets the store is cut off, and its neighbours are served", async () => {
  const { t, functions, counts } = start();
  const client = t.client();
  const [before, fatal, after] = [api.count, api.fatalQuery, api.all].map((ref) => watch(client, ref));
  await t.advance(120_000);
  expect([before, fatal, after]).toMatchObject([{ value: 0 }, { error: GIVEN_UP }, { value: [] }]);
  await expect(t.query(functions.fatalQuery, {})).rejects.toMatchObject(GIVEN_UP);
  expect(counts.resets).toBe(4);
});

test("a write that makes a live query reset the store is kept, and the query is blamed", async () => {
  const { t, functions, counts } = start();
  const fatal = watch(t.client(), api.fatalOnceWritten);
  await t.settle();
  const { confirmed } = await t.client().mutate.put({});
  await t.advance(300_000);
  expect(await confirmed).toMatchObject({ status: "accepted" });
  expect(fatal.error).toMatchObject(GIVEN_UP);
  expect(await t.query(functions.count)).toBe(1);
  expect(counts.resets).toBeLessThan(8);
});

test("a job whose write makes a live query reset the store still takes effect", async () => {
  const { t, functions } = start();
  const fatal = watch(t.client(), api.fatalOnceWritten);
  await t.mutation(functions.schedule, { path: "put", delayMs: 1000 });
  await t.advance(300_000);
  expect(await t.query(functions.count)).toBe(1);
  expect(fatal.error).toMatchObject(GIVEN_UP);
});

test("a room's access check that resets the store is cut off", async () => {
  const { t, counts } = start();
  const client = t.client();
  client.presence("guarded", "a", () => {}, { onError() {} });
  await t.advance(300_000);
  expect(counts.resets).toBe(3);
  expect(client.isOnline).toBe(true);
});

test("ten minutes after a reset, resends share their flushes again", async () => {
  const { t, connect, cost } = start();
  const resend = () =>
    connect({
      push: pushOf(
        upTo(50).map((from) => ["put", { from }]),
        { sentAgoMs: 9e6 },
      ),
    });
  connect({ subscribe: subscriptionsTo("fatalQuery"), wasUnanswered: true });
  expect((await cost(resend)).flushes).toBeGreaterThan(50);
  await t.advance(600_000);
  expect((await cost(resend)).flushes).toBeLessThan(4);
});
