import { AppError, createApi, defineSchema, defineTable, functionsFor, v } from "tidewire";
import { expect, test } from "vitest";
import { z } from "zod";
import { open } from "./setup.ts";

const task = z.object({ due: z.date(), bytes: v.bytes() });
const schema = defineSchema({ tasks: defineTable(task).index("by_due", ["due"]) });
const { query, mutation } = functionsFor(schema);
const api = createApi<any>();
const original = () => ({ due: new Date(1000), bytes: Uint8Array.of(1) });

const optimistic = {
  postpone: mutation({
    args: z.object({ byPlan: z.boolean(), saves: z.boolean() }),
    async handler(ctx, { byPlan, saves }) {
      const tasks = ctx.table("tasks");
      const { due, bytes } = (await (byPlan ? tasks.query().withIndex("by_due").first() : tasks.get("a")))!;
      due.setTime(2000);
      bytes[0] = 2;
      if (saves) await tasks.update("a", { due });
      return tasks.get("a");
    },
  }),
};
const functions = {
  ...optimistic,
  view: query({ handler: (ctx) => ctx.table("tasks").query() }),
  list: query({ handler: (ctx) => ctx.table("tasks").list() }),
  refuse: mutation({
    args: task,
    handler() {
      throw new AppError("refused", "No.");
    },
  }),
};

async function connected() {
  const t = open(schema, functions);
  await t.run((ctx) => ctx.table("tasks").insert({ id: "a", ...original() }));
  const client = t.client({ optimistic });
  client.subscribe(api.view, {}, () => {});
  client.subscribe(api.list, {}, () => {});
  await t.settle();
  return { t, client };
}

const first = (subscribe) => new Promise<any>((resolve) => subscribe(resolve));
const readers = {
  "a view": (client) => client.query(api.view),
  "a result": (client) => client.query(api.list),
  "a subscription": (client) => first((tell) => client.subscribe(api.view, {}, tell)),
  "a watch": (client) => client.watch(api.list, {}).current().data,
  "a page": (client) => first((tell) => client.paginate(api.view, {}, { pageSize: 5 }, tell)),
  "a closure": (client) => client.query((ctx) => ctx.table("tasks").list()),
  "a table": async (client) =>
    (await first((tell) => client.subscribeToTable("tasks", tell))).map(([, row]) => row),
};

test.each(Object.entries(readers))("a reader of %s cannot affect any other", async (_name, read) => {
  const { client } = await connected();
  const [row] = await read(client);
  expect(() => row.due.setTime(5)).toThrow("new Date(date)");
  expect(() => row._createdAt.setUTCFullYear(5)).toThrow("new Date(date)");
  expect(() => (row.due = null)).toThrow(TypeError);
  row.bytes[0] = 9;
  for (const other of Object.values(readers)) expect(await other(client)).toMatchObject([original()]);
});

test("a shared date equals a plain one, and its copies can be changed", async () => {
  const { client } = await connected();
  const [{ due }] = await client.query(api.view);
  expect(due).toStrictEqual(new Date(1000));
  for (const copy of [new Date(due), new due.constructor(due), structuredClone(due)])
    expect(copy.setTime(5)).toBe(5);
});

test.each([true, false])(
  "a mutation's changes to what it read count only if saved (plan: %s)",
  async (byPlan) => {
    const { t, client } = await connected();
    for (const saves of [false, true]) {
      const expected = saves ? { ...original(), due: new Date(2000) } : original();
      const { localValue, confirmed } = await client.mutate.postpone({ byPlan, saves });
      expect(localValue).toMatchObject(expected);
      expect((await confirmed).value).toMatchObject(expected);
      await t.settle();
      expect(await client.query(api.view)).toMatchObject([expected]);
    }
  },
);

test("a listener cannot change a failed mutation for the next", async () => {
  const { t, client } = await connected();
  const seen: number[] = [];
  for (const _ of [1, 2]) client.onFailedMutation(({ mutation: { args } }) => seen.push(args.bytes[0]++));
  await client.mutate.refuse(original());
  await t.settle();
  expect(seen).toEqual([1, 1]);
});
