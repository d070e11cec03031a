import { expect, test } from "vitest";
import { overLimit, pushOf, start, upTo } from "./stage.ts";

const FULL = overLimit("liveDataBytes");
const keptBytes = async (object) =>
  (await object.request(({ committer }) => ({ value: committer.keptBytes }))).value;

test("waiting jobs count towards liveDataBytes until they run or are cancelled", async () => {
  const { t, functions, object } = start({ liveDataBytes: 250_000 });
  const schedule = (key) =>
    t.mutation(functions.schedule, { path: "idle", delayMs: 60_000, chars: 100_000, key });
  await schedule("a");
  await schedule("b");
  await t.hibernate();
  await expect(schedule("c")).rejects.toMatchObject(FULL);
  await expect(t.action(functions.scheduleFromAction, { chars: 100_000 })).rejects.toMatchObject(FULL);
  await expect(t.mutation(functions.put, { chars: 100_000 })).rejects.toMatchObject(FULL);
  await t.mutation(functions.cancel, { key: "a" });
  await schedule("c");
  await t.runJobs();
  expect(await keptBytes(object)).toBe(0);
});

test("failed jobs are kept up to a number and a size", async () => {
  const { t, functions, object } = start();
  const failed = () => object.disk.run("SELECT count(*), total(octet_length(args)) FROM tidewire_jobs")[0]!;
  for (const _ of upTo(12)) await t.mutation(functions.schedule, { path: "refuse", count: 100 });
  await t.runJobs();
  expect(failed()[0]).toBeLessThanOrEqual(1100);
  expect(failed()[0]).toBeGreaterThanOrEqual(1000);
  for (const _ of upTo(22)) await t.mutation(functions.schedule, { path: "refuse", chars: 1_000_000 });
  await t.runJobs();
  expect(failed()[1]).toBeLessThan(18_500_000);
  expect(await keptBytes(object)).toBe(0);
});

test("results kept for idempotency keys stop at liveDataBytes, and a delete still passes", async () => {
  const { t, functions, fill } = start({ liveDataBytes: 250_000 });
  const echo = (idempotencyKey) => t.mutation(functions.echo, { chars: 100_000 }, { idempotencyKey });
  await fill(1);
  await echo("a");
  await echo("b");
  await expect(echo("c")).rejects.toMatchObject(FULL);
  expect(await echo("a")).toHaveLength(100_000);
  await t.mutation(functions.remove, {}, { idempotencyKey: "d" });
  await t.advance(8 * 86_400_000);
  await echo("e");
});

test.each([
  ["a result of 1 MB", 1, "echo", { chars: 1_000_000 }],
  ["a result of 2 kB", 1, "echo", { chars: 2000 }],
  ["200 short results", 200, "echo", { chars: 30 }],
  ["a rejection with data", 1, "refuse", {}],
])("a tab that closes at once leaves nothing of %s", async (_name, count, path, args) => {
  const { t, object, recordBytes } = start();
  const client = t.client();
  client.onFailedMutation(() => {});
  const handles = await Promise.all(upTo(count).map(() => client.mutate[path](args)));
  void handles.at(-1).confirmed.then(() => client.dispose());
  await t.advance(1000);
  expect(client.isEnded()).toBe(true);
  expect(recordBytes("secret")).toBe(0);
  expect(await keptBytes(object)).toBe(0);
});

test.each([
  ["large", 1, 30_000],
  ["middling", 1, 3000],
  ["many short", 100, 30],
])("%s outcomes that are never acknowledged stay within outcomeBytes", async (_name, count, chars) => {
  const { t, connect, object, recordBytes } = start({ outcomeBytes: 100_000 });
  const pushes = upTo(80).map(() => pushOf(upTo(count).map(() => ["echo", { chars }])));
  for (const push of pushes) {
    const socket = connect({ push });
    await t.advance(1);
    socket.close();
  }
  expect(recordBytes("secret")).toBeLessThan(100_000 + 17_000);
  expect(await keptBytes(object)).toBeGreaterThan(recordBytes("secret") - 17_000);
  const resends: any[] = [];
  const { handlerRuns } = await t.measure(() =>
    resends.push(connect({ push: pushes[0] }), connect({ push: pushes.at(-1) })),
  );
  expect(handlerRuns).toEqual({});
  expect(resends.map((socket) => socket.outcomes()[0].value?.length)).toEqual([undefined, chars]);
});

test("outcomes are dropped even if the socket closes before the store gets to the acknowledgement", async () => {
  const { t, connect, recordBytes } = start();
  const push = pushOf([["echo", { chars: 10_000 }]]);
  const socket = connect({ push });
  await t.settle();
  socket.send({ type: "changes", received: { clientId: push.clientId, id: 1 } });
  socket.close();
  await t.settle();
  expect(recordBytes("secret")).toBe(0);
});

test("a rejection outlasts its data, and loses its message only when rejections alone pass the bound", async () => {
  const { t, connect } = start({ outcomeBytes: 100_000 });
  const errorOf = async (push) => {
    const socket = connect({ push });
    await t.advance(1);
    return socket.outcomes()[0].error;
  };
  const refusals = () => pushOf(upTo(50).map(() => ["refuse"]));
  const first = refusals();
  await errorOf(first);
  await errorOf(pushOf([["echo", { chars: 5000 }]]));
  expect(await errorOf(first)).toEqual({ code: "refused", message: "No." });
  for (const _ of upTo(3)) await errorOf(refusals());
  expect(await errorOf(first)).toEqual({ code: "refused", message: expect.stringContaining("no longer") });
});

test("a small result costs no write to acknowledge", async () => {
  const { t, cost } = start();
  const client = t.client();
  await client.mutate.put({});
  const { rowsWritten } = await cost(async () => {
    await client.mutate.echo({ chars: 300 });
    await t.settle();
    client.dispose();
  });
  expect(rowsWritten).toBe(1);
});
