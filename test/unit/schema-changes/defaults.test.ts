import { randomUUID } from "node:crypto";
import { defineTable } from "tidewire";
import { expect, test } from "vitest";
import * as z from "zod";
import { appWith, fieldsOf, storeWith, table } from "./setup.ts";

const title = z.string();
const titled = (count = 1) =>
  storeWith(appWith(table({ title, box: z.object({}) })), Array(count).fill({ title: "a", box: {} }));
const shape = { title, box: z.object({ size: z.number().default(3) }), visible: z.boolean().default(true) };
const migrating = (tables, options) =>
  appWith(tables, ({ migration }) => ({ migrations: [migration({ name: "m", ...options })] }));

test("a migration reads the defaults of the fields that it does not set", async () => {
  const { t, stored } = await titled();
  const eachRow = (ctx, { id, visible, box }) =>
    ctx.table("items").update(id, { title: `${visible} ${box.size}` });
  await t.deploy(migrating(table(shape), { table: "items", eachRow }));
  expect(await stored()).toEqual([{ title: "true 3", box: {} }]);
});

test("a migration that fills a field sees that it is absent, and the other defaults", async () => {
  const { t, read } = await titled();
  const eachRow = (ctx, { id, visible, box }) =>
    ctx.table("items").update(id, { visible: visible ?? box.size !== 3 });
  await t.deploy(migrating(table(shape), { table: "items", eachRow }));
  expect(await read()).toMatchObject([{ visible: false }]);
});

test("a step that copies rows to another table copies their defaults, once", async () => {
  const { t } = await titled();
  const copies = table({ title, box: z.object({ size: z.number() }), visible: z.boolean() });
  async function step(ctx) {
    for (const row of await ctx.table("items").list()) await ctx.table("copies").insert(fieldsOf(row));
  }
  await t.deploy(migrating({ items: table(shape), copies }, { step }));
  expect(await t.run((ctx) => ctx.table("copies").list())).toMatchObject([
    { box: { size: 3 }, visible: true },
  ]);
  expect(t.logs).toEqual([]);
});

test("a migration that removes an undeclared field with undefined is told to use unset", async () => {
  const { t, read, logged } = await titled();
  const eachRow = (ctx, { id }) => ctx.table("items").update(id, { box: undefined });
  await t.deploy(migrating(table({ title }), { table: "items", eachRow }));
  await read();
  expect(logged("migration_failed")).toMatchObject([{ message: expect.stringContaining("unset") }]);
});

test("a random default gives each old row a value of its own, for good", async () => {
  const { t, read } = await titled(600);
  const token = z.string().default(() => randomUUID());
  const app = appWith(
    table({ title, token, box: z.object({ token }) }).index("by_token", ["token"], { unique: true }),
  );
  await t.deploy(app);
  await read();
  await t.advance(5000);
  const rows = await read();
  expect(rows.every((row) => row.token && row.box.token)).toBe(true);
  expect(new Set(rows.flatMap((row) => [row.token, row.box.token])).size).toBe(1200);
  await t.deploy(app);
  expect(await read()).toEqual(rows);
  expect(t.logs).toEqual([]);
});

test("a default that was given up for optional does not come back", async () => {
  const { t, read } = await titled();
  for (const role of [title.default("admin"), title.optional(), title.default("guest")]) {
    await t.deploy(appWith(table({ title, role })));
    await read();
  }
  expect(await read()).toEqual([{ title: "a", role: "guest" }]);
});

test("old rows keep their default when their table becomes a union", async () => {
  const { t, read } = await titled();
  await t.deploy(appWith(table({ title, done: z.boolean().default(false) })));
  await read();
  const members = [z.object({ title, done: z.boolean().default(true) }), z.object({ url: title })];
  await t.deploy(appWith(defineTable(z.union(members))));
  expect(await read()).toEqual([{ title: "a", done: false }]);
});
