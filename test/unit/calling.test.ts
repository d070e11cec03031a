import { AppError, defineApp, defineSchema, functionsFor } from "tidewire";
import { expect, test } from "vitest";
import { z } from "zod";
import { start } from "./backend/setup.ts";

const schema = defineSchema({});
const { mutation, action } = functionsFor(schema);
const args = z.object({ text: z.string() });
const jobs = {
  echo: mutation({ args, handler: (_ctx, { text }) => text }),
  apply: mutation({ args, handler: (_ctx, { text }) => `applied ${text}` }),
  bare: mutation({ args: z.void(), handler: () => "ran" }),
  refuse: mutation({
    args,
    handler: (_ctx, { text }) => {
      throw new AppError(text, "Refused.");
    },
  }),
  ping: action({ handler: () => "pong" }),
};
const open = (limits = {}) =>
  start(defineApp({ schema, functions: { jobs }, authorize: () => true, limits }));
const valueOf = async (call) => (await (await call).confirmed).value;

test("a debouncer can call a function through apply, and a function can have that name", async () => {
  const { mutate, action } = open().client();
  expect(await valueOf(mutate.jobs.echo.apply(undefined, [{ text: "a" }]))).toBe("a");
  expect(await action.jobs.ping.apply(undefined, [])).toBe("pong");
  expect(await valueOf(mutate.jobs.apply({ text: "b" }, { pendingMutationDedupeKey: "b" }))).toBe(
    "applied b",
  );
  expect(await valueOf(mutate.jobs.apply.apply(undefined, [{ text: "c" }]))).toBe("applied c");
});

test("serialising or printing a client calls nothing", async () => {
  const t = open();
  const store = t.client();
  const usage = await t.measure(() => {
    expect(JSON.parse(JSON.stringify(store))).toMatchObject({ state: "ready" });
    expect(String(store.mutate.jobs.echo)).toBe("jobs.echo");
  });
  expect(usage.bytesFromClients).toBe(0);
});

test("a client holds dedupe keys to the app's own limit", async () => {
  const store = open({ dedupeKeyBytes: 4 }).client();
  await store.waitForServerData();
  const send = (key) => store.mutate.jobs.echo({ text: "a" }, { pendingMutationDedupeKey: key });
  expect(await valueOf(send("1234"))).toBe("a");
  await expect(send("12345")).rejects.toMatchObject({ data: { limit: "dedupeKeyBytes", maximum: 4 } });
});

test("a function whose args are z.void() can be called", async () => {
  expect(await valueOf(open().client({ optimistic: { jobs } }).mutate.jobs.bare())).toBe("ran");
});

test.each(["index_building", "unavailable", "rate_limited"])(
  "an AppError rejects its mutation, even as %s",
  async (code) => {
    const t = open();
    const store = t.client();
    const codes: string[] = [];
    store.onFailedMutation(({ error }) => codes.push(error.code));
    await store.mutate.jobs.refuse({ text: code });
    await t.advance(1000);
    expect([codes, store.getPendingCount()]).toEqual([[code], 0]);
  },
);
