import { expect, test } from "vitest";
import * as z from "zod";
import { appWith, storeWith, table } from "./setup.ts";

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const notes = table({ text: z.string() });

function appWithJob(kind, args: any = z.object({ text: z.string() }), more = (_functions) => ({})) {
  return appWith(notes, ({ query, mutation, action }) => {
    const add = mutation({ args, handler: (ctx, { text }) => ctx.table("items").insert({ text }) });
    const job =
      kind === "action"
        ? action({ args, handler: (ctx, given) => ctx.runMutation(add, given) })
        : mutation({ args, handler: add.handler });
    const plan = mutation({
      args: z.any(),
      handler: (ctx, { delayMs, text }) => ctx.scheduler.runAfter(delayMs, job, { text }, { key: text }),
    });
    const allow = query({ args: z.any(), handler: () => true });
    const functions = { add, job, plan, allow };
    return { functions, ...more(functions) };
  });
}

test.each([
  ["mutation", "is missing", appWith(notes)],
  ["action", "is missing", appWith(notes)],
  ["mutation", "takes other arguments", appWithJob("mutation", z.object({ words: z.string() }))],
  ["action", "takes fewer arguments", appWithJob("action", z.object({}))],
])("a job whose %s %s waits for it, with nothing else to wake the store", async (kind, _, older) => {
  const { t, call, admin, read, logged } = await storeWith(appWithJob(kind));
  await call("plan", { delayMs: MINUTE_MS, text: "late" });
  await t.deploy(older);
  await t.advance(10 * MINUTE_MS);
  await t.runJobs();
  expect(logged("job_held")[0]).toMatchObject({ source: "job" });
  const held = { path: "job", attempts: 0, error: { message: expect.stringMatching(/^Held until/) } };
  expect((await admin("status")).jobs).toMatchObject({ waiting: 1, failed: 0, next: [held] });
  await t.deploy(appWithJob(kind));
  const { handlerRuns } = await t.measure(() => t.advance(MINUTE_MS));
  expect(handlerRuns.job).toBe(1);
  expect(await read()).toEqual([{ text: "late" }]);
});

test("a held job holds up no other, and the store rests once it is cancelled", async () => {
  const { t, stage, call, read } = await storeWith(appWithJob("mutation"));
  await call("plan", { delayMs: 1000, text: "held" });
  await t.deploy(appWithJob("mutation", z.object({ text: z.literal("free") })));
  await call("plan", { delayMs: 2000, text: "free" });
  await t.advance(2000);
  expect(await read()).toEqual([{ text: "free" }]);
  await t.run((ctx) => ctx.scheduler.cancel("held"));
  expect(stage.object.disk.alarmAtMs).toBeUndefined();
});

test("a job is on time after files were rolled back and forward", async () => {
  const withFiles = appWithJob("mutation", undefined, ({ allow }) => ({
    files: { maxBytes: 10, canUpload: allow, canRead: allow },
  }));
  const { t, call } = await storeWith(withFiles);
  await t.as("ann").uploadFile({ type: "text/plain", size: 1 });
  await t.deploy(appWithJob("mutation"));
  await call("plan", { delayMs: 30 * DAY_MS, text: "far" });
  await t.deploy(withFiles);
  await call("plan", { delayMs: 2 * DAY_MS, text: "near" });
  expect((await t.measure(() => t.advance(2 * DAY_MS))).handlerRuns.job).toBe(1);
});
