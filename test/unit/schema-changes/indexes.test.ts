import { AppError } from "tidewire";
import { expect, test } from "vitest";
import * as z from "zod";
import { api, appWith, storeWith, table } from "./setup.ts";

const people = table({ email: z.string(), note: z.string().optional() });
// More than the first step of a build takes.
const MANY = Array.from({ length: 4100 }, (_, at) => ({ email: `p${at}` }));
const duplicate = (rows) => rows.insert({ email: "p4099" });

/** Keeps the alarm from firing, and so any build from going on, until the result is called. */
function holdAlarm({ object: { disk } }) {
  disk.setAlarm = () => {};
  return () => delete disk.setAlarm;
}

test("renaming an index builds nothing, and uniqueness does not lapse", async () => {
  const named = (name) =>
    appWith(
      people.index(name, ["email"], { unique: true }).searchIndex(`${name}_words`, { fields: ["email"] }),
    );
  const { t, stage, items, admin } = await storeWith(named("old"), MANY);
  await t.deploy(named("new"));
  holdAlarm(stage);
  await expect(items(duplicate)).rejects.toMatchObject({ code: "already_exists", data: { index: "new" } });
  expect((await admin("status")).tables[0].indexes).toMatchObject([
    { name: "new", builtRows: null },
    { name: "new_words", builtRows: null },
  ]);
});

test.each([
  ["is new", people],
  ["was not unique", people.index("by_email", ["email"])],
])("a unique index that %s lets no duplicate in while it is built", async (_, earlier) => {
  const { t, stage, items } = await storeWith(appWith(earlier), MANY);
  await t.deploy(appWith(people.index("by_email", ["email"], { unique: true })));
  holdAlarm(stage);
  const code = earlier === people ? "index_building" : "already_exists";
  await expect(items(duplicate)).rejects.toMatchObject({ code });
  await items((rows) => rows.update("4099", { note: "sets no key" }));
});

test("an action that has gone on from index_building fails with its own error", async () => {
  const app = appWith(people.index("by_email", ["email"]), ({ action, mutation }) => {
    const note = mutation({ handler: () => null });
    async function handler(ctx) {
      await ctx
        .table("items")
        .query()
        .withIndex("by_email")
        .first()
        .catch(() => null);
      await ctx.runMutation(note, {});
      throw new AppError("card_declined", "No.");
    }
    return { functions: { note, pay: action({ handler }) } };
  });
  const { t, stage, call } = await storeWith(appWith(people), MANY);
  await t.deploy(app);
  holdAlarm(stage);
  await expect(call("pay")).rejects.toMatchObject({ code: "card_declined" });
});

test("whatever a handler makes of index_building, its caller waits or is told to", async () => {
  const lookUp = (ctx) => ctx.table("items").query().withIndex("by_email", ["p4099"]).first();
  const wrap = (read) => read.catch(() => Promise.reject(new AppError("lookup_failed", "No luck.")));
  const mark = async (ctx, { note }) => {
    const row = await (note === "wrapped" ? wrap(lookUp(ctx)) : lookUp(ctx).catch(() => null));
    await ctx.table("items").insert({ id: note, email: note, note: row?.id ?? "not found" });
  };
  const app = appWith(people.index("by_email", ["email"]), ({ query, mutation, action }) => {
    const write = mutation({ args: z.object({ note: z.string() }), handler: mark });
    const relay = action({ handler: (ctx) => wrap(ctx.runMutation(write, { note: "relayed" })) });
    const functions = {
      write,
      relay,
      find: query({ handler: (ctx) => lookUp(ctx).catch(() => null) }),
      fetch: action({ handler: (ctx) => wrap(lookUp(ctx)) }),
      plan: mutation({
        handler(ctx) {
          ctx.scheduler.runAfter(0, write, { note: "job" });
          ctx.scheduler.runAfter(0, relay, {});
        },
      }),
    };
    return { functions };
  });
  const { t, stage, call, items } = await storeWith(appWith(people), MANY);
  await t.deploy(app);
  const release = holdAlarm(stage);
  for (const path of ["find", "fetch", "relay"])
    await expect(call(path), path).rejects.toMatchObject({ code: "index_building" });
  await expect(call("write", { note: "wrapped" })).rejects.toMatchObject({ code: "index_building" });
  await call("plan");
  release();
  await t.crash();
  const client = t.client();
  const watch = client.watch(api.find, {});
  watch.subscribe(() => {});
  for (const note of ["wrapped", "swallowed"]) await client.mutate.write({ note });
  await t.runJobs();
  expect(await client.getFailedMutations()).toEqual([]);
  expect(watch.current().data.id).toBe("4099");
  for (const id of ["wrapped", "swallowed", "job", "relayed"])
    expect(await items((rows) => rows.get(id))).toMatchObject({ note: "4099" });
});
