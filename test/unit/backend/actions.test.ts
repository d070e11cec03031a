import { defineApp } from "tidewire";
import { expect, test } from "vitest";
import { action, events, options } from "../../integration/backend/app.ts";
import { start } from "./setup.ts";

function withStalling(limits) {
  const contexts: any[] = [];
  const stall = action({ handler: (ctx) => new Promise<null>(() => contexts.push(ctx)) });
  return { t: start(defineApp({ ...options, functions: { events, stall }, limits })), stall, contexts };
}

test("the pool is bounded; at its deadline an action fails, its ctx dies, and the store can sleep", async () => {
  const { t, stall, contexts } = withStalling({ actionMs: 5000, concurrentActions: 1 });
  const outcome = t.action(stall).catch((error) => error);
  await expect(t.action(stall)).rejects.toMatchObject({ code: "rate_limited", retryable: true });
  await t.advance(5000);
  expect(await outcome).toMatchObject({ code: "timeout", message: expect.stringContaining("actionMs") });
  const [ctx] = contexts;
  expect(ctx.signal.aborted).toBe(true);
  await expect(ctx.runMutation(events.record, { name: "late" })).rejects.toMatchObject({
    code: "context_closed",
  });
  expect(() => ctx.scheduler.runAfter(0, events.record, { name: "late" })).toThrow("after its handler");
  await t.hibernate();
});

test("an action job that a reset cuts off runs again under the same invocationId", async () => {
  const { t, stall, contexts } = withStalling({ actionMs: 5000, jobAttempts: 2 });
  await t.run((ctx) => ctx.scheduler.runAfter(0, stall));
  await t.settle();
  await t.crash();
  await t.runJobs();
  expect(contexts.map(({ invocationId }) => invocationId)).toEqual(Array(2).fill(contexts[0].invocationId));
  expect(t.logs).toMatchObject([{ event: "job_failed", code: "timeout" }]);
});

test("a call that times out offline is not sent on reconnecting", async () => {
  const t = start();
  const client = t.client();
  await t.goOffline(client);
  const outcome = client.action.events.report({}, { timeoutMs: 1000 }).catch((error) => error);
  await t.advance(2000);
  expect(await outcome).toMatchObject({ code: "timeout" });
  await t.goOnline(client);
  expect(await t.query(events.list)).toEqual([]);
});
