import { defineTable, unset } from "tidewire";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { createRandom } from "../../support/random.ts";
import { api, appWith, fieldsOf, storeWith, table } from "./setup.ts";

const text = z.string();

/** A store whose one row was written by newer code, which has been rolled back. */
async function rolledBack(older, row) {
  const store = await storeWith(appWith(defineTable(z.looseObject({}))), [row]);
  await store.t.deploy(older.spec ? appWith(older) : older);
  return store;
}

describe("older code keeps newer keys", () => {
  const older = table({ title: text, place: z.strictObject({ city: text }).optional() });
  const row = { title: "a", color: "red", place: { city: "Oslo", zip: "0150" } };
  const value = { title: "b", place: { city: "Bergen" } };
  const expected = { title: "b", color: "red", place: { city: "Bergen", zip: "0150" } };

  test.each<[string, any]>([
    ["update", ({ items }) => items((rows) => rows.update("0000", value))],
    ["replace", ({ items }) => items((rows) => rows.replace("0000", value))],
    ["upsert", ({ items }) => items((rows) => rows.upsert("0000", value))],
    ["an edit", ({ admin }) => admin("rows.replace", { table: "items", id: "0000", revision: 1, value })],
    [
      "an import",
      ({ load }) => load("import.table", { table: "items", mode: "upsert" }, [{ id: "0000", ...value }]),
    ],
  ])("through %s", async (_, write) => {
    const store = await rolledBack(older, row);
    await write(store);
    expect(await store.stored()).toEqual([expected]);
  });

  test("but not those of an object that it removes, or of a row that it deletes", async () => {
    const { items, stored } = await rolledBack(older, row);
    await items((rows) => rows.update("0000", { place: unset }));
    expect(await stored()).toEqual([{ title: "a", color: "red" }]);
    await items(async (rows) => (await rows.delete("0000")) && rows.insert({ id: "0000", title: "c" }));
    expect(await stored()).toEqual([{ title: "c" }]);
  });

  test("of a record whose keys are listed", async () => {
    const flags = z.record(z.enum(["mail"]), z.boolean());
    const { items, stored } = await rolledBack(table({ flags }), { flags: { mail: true, push: true } });
    await items((rows) => rows.update("0000", { flags: { mail: false } }));
    expect(await stored()).toEqual([{ flags: { mail: false, push: true } }]);
  });

  test("in an older page's optimistic run, and on the server", async () => {
    const withRename = (items) =>
      appWith(items, ({ mutation }) => ({
        functions: {
          rename: mutation({
            async handler(ctx) {
              const rows = ctx.table("items");
              await rows.replace("0000", { ...(await rows.get("0000")), title: "b" });
            },
          }),
        },
      }));
    const old = withRename(older);
    const newer = table({ title: text, color: text, place: z.object({ city: text, zip: text }) });
    const { t, stored } = await storeWith(withRename(newer), [row]);
    const client = t.client({
      schema: old.schema,
      optimistic: { rename: old.registry.byPath.get("rename") },
    });
    let shown;
    client.subscribe(api.all, {}, (rows) => (shown = rows.map(fieldsOf)));
    await t.settle();
    await t.goOffline(client);
    await client.mutate.rename();
    await t.settle();
    expect(shown).toEqual([{ ...row, title: "b" }]);
    await t.goOnline(client);
    expect(await stored()).toEqual(shown);
  });

  const step = (name, done = false) => ({ name, done });
  const steps = table({ steps: z.array(z.object({ name: text, done: z.boolean() })) });
  test.each<[string, string, any, unknown[]]>([
    ["reversed", "abc", (all) => all.toReversed(), [2, 1, 0]],
    ["edited and added to", "abc", ([a, b, c]) => [a, { ...b, done: true }, c, step("d")], [0, 1, 2, null]],
    ["edited and cut", "abc", ([, b, c]) => [{ ...b, done: true }, c], [1, 2]],
    ["all edited and moved", "abc", (all) => all.map(({ name }) => step(name, true)).toReversed(), [2, 1, 0]],
    ["renamed in place", "abc", ([a, , c]) => [a, step("z"), c], [0, 1, 2]],
    ["alike, and the first edited", "aab", ([a, ...rest]) => [{ ...a, done: true }, ...rest], [0, 1, 2]],
    ["alike, and added to", "aab", (all) => [step("z"), ...all], [null, 0, 1, 2]],
  ])("of items that are %s", async (_, names, edit, origins) => {
    const newer = names.split("").map((name, origin) => ({ ...step(name), origin }));
    const { items, stored } = await rolledBack(steps, { steps: newer });
    await items(async (rows) => rows.update("0000", { steps: edit((await rows.get("0000")).steps) }));
    expect((await stored())[0].steps.map(({ origin = null }) => origin)).toEqual(origins);
  });

  test("at any depth, whatever it writes", async () => {
    const leaf = z.object({ name: text, count: z.number() });
    const node = z.lazy(() =>
      z.discriminatedUnion("kind", [
        leaf.extend({ kind: z.literal("leaf") }),
        leaf.extend({ kind: z.literal("list"), inner: z.array(node) }),
        leaf.extend({ kind: z.literal("record"), inner: z.record(text, node) }),
        leaf.extend({ kind: z.literal("pair"), inner: z.tuple([node, node]) }).strict(),
        leaf.extend({ kind: z.literal("maybe"), inner: z.union([text, node]).nullable() }),
      ]),
    );
    const random = createRandom(7);
    let serial = 0;
    const KINDS = ["list", "list", "record", "pair", "maybe", "leaf"];
    // A node's newer key follows from its name, and names that start with "+" are of the older code's nodes.
    function grow(depth, mark = "") {
      const kind = depth === 0 ? "leaf" : random.pick(KINDS);
      const some = (count) => Array.from({ length: count }, () => grow(depth - 1, mark));
      const inner = {
        list: () => some(random.int(0, 4)),
        record: () => Object.fromEntries(some(random.int(0, 3)).map((each) => [each.name, each])),
        pair: () => some(2),
        maybe: () => (random.chance(0.8) ? some(1)[0] : null),
      }[kind]?.();
      return { kind, name: mark + serial++, count: 0, ...(inner !== undefined && { inner }) };
    }
    function mapNodes(value, change) {
      if (typeof value !== "object" || value === null) return value;
      if (Array.isArray(value)) return value.map((each) => mapNodes(each, change));
      const copy = Object.fromEntries(Object.entries(value).map(([k, v]) => [k, mapNodes(v, change)]));
      return copy.kind ? change(copy) : copy;
    }
    const withNewerKeys = (tree) =>
      mapNodes(tree, (each) => (each.name[0] === "+" ? each : { ...each, newer: { of: each.name } }));
    function edit(each) {
      if (random.chance(0.4)) each.count = serial++;
      if (each.kind !== "list") return each;
      // To remove one item and add another is no different from an edit in place, so a write does only one.
      const kept = each.inner.filter(() => random.chance(0.8));
      const added = kept.length === each.inner.length && random.chance(0.5) ? [grow(1, "+")] : [];
      return { ...each, inner: random.shuffle([...kept, ...added]) };
    }

    let trees = Array.from({ length: 60 }, () => grow(3));
    const rowsOf = () => trees.map((tree) => ({ tree: withNewerKeys(tree), newer: true }));
    const { t, items, stored } = await storeWith(appWith(defineTable(z.looseObject({}))), rowsOf());
    await t.deploy(appWith(table({ tree: node })));
    for (let round = 0; round < 4; round++) {
      trees = await items(async (rows) => {
        const written: unknown[] = [];
        for (const { id, tree } of await rows.list()) {
          written.push(mapNodes(tree, edit));
          await rows[random.pick(["update", "replace", "upsert"])](id, { tree: written.at(-1) });
        }
        return written;
      });
      expect(await stored()).toEqual(rowsOf());
    }
  });
});

describe("an undeclared key", () => {
  const point = z.object({ x: z.number() });
  const extra = { x: 1, y: 2 };
  test.each<[any, unknown, unknown[]]>([
    [point, extra, ["y"]],
    [z.array(point), [{ x: 1 }, extra], [1, "y"]],
    [z.record(text, point.optional()), { k: extra }, ["k", "y"]],
    [z.tuple([text, point]), ["", extra], [1, "y"]],
    [z.union([text, point]).nullable(), extra, ["y"]],
    [z.lazy(() => point), extra, ["y"]],
  ])("is refused with its path, case %#", async (validator, value, path) => {
    const { items } = await rolledBack(table({ value: validator.optional() }), { newer: true });
    const refusal = { code: "invalid_value", data: { path: ["value", ...path] } };
    await expect(items((rows) => rows.insert({ value }))).rejects.toMatchObject(refusal);
    for (const method of ["update", "replace", "upsert"])
      await expect(items((rows) => rows[method]("0000", { value }))).rejects.toMatchObject(refusal);
  });
});

describe.each([
  ["object", z.object],
  ["strictObject", z.strictObject],
])("an update to another member of a union of %s", (_, object: any) => {
  const shapes = defineTable(
    z.discriminatedUnion("kind", [
      object({ kind: z.literal("circle"), radius: z.number(), style: object({ color: text, dash: text }) }),
      object({ kind: z.literal("square"), side: z.number(), style: object({ color: text }) }),
    ]),
  );
  const circle = { kind: "circle", radius: 1, style: { color: "red", dash: "dots" } };

  test("drops the old member's fields at any depth, and keeps newer ones", async () => {
    const { items, stored } = await rolledBack(shapes, { ...circle, newer: 1 });
    await items((rows) => rows.insert({ id: "0001", ...circle }));
    for (const id of ["0000", "0001"]) await items((rows) => rows.update(id, { kind: "square", side: 2 }));
    const square = { kind: "square", side: 2, style: { color: "red" } };
    expect(await stored()).toEqual([{ ...square, newer: 1 }, square]);
  });

  test("is refused if it lacks a field, or sets one of the old member", async () => {
    const { items } = await rolledBack(shapes, circle);
    const update = (value) => items((rows) => rows.update("0000", { kind: "square", ...value }));
    await expect(update({})).rejects.toThrow("side");
    await expect(update({ side: 2, radius: 3 })).rejects.toThrow("radius");
  });
});

test("an update to another member keeps the value that a default gave", async () => {
  const member = (kind, size) => z.object({ kind: z.literal(kind), size: z.number().default(size) });
  const { items, read } = await rolledBack(defineTable(z.union([member("a", 1), member("b", 2)])), {
    kind: "a",
  });
  await items((rows) => rows.update("0000", { kind: "b" }));
  expect(await read()).toEqual([{ kind: "b", size: 1 }]);
});

test("what is hidden in one person's entry does not pass to another's", async () => {
  const teams = (more) =>
    appWith(
      table({
        members: z.array(z.object({ userId: z.string(), ...more })),
        owner: z.object({ id: z.string(), ...more }),
        task: z.object({ text: z.string(), userId: z.string(), ...more }),
      }),
    );
  const [admin, task] = [true, { text: "Plan", userId: "ann" }];
  const row = { members: [{ userId: "ann", admin }], owner: { id: "ann", admin }, task: { ...task, admin } };
  const { t, items, stored } = await storeWith(teams({ admin: z.boolean().optional() }), [row]);
  await t.deploy(teams({}));
  const changes = { members: [{ userId: "bob" }], owner: { id: "bob" }, task: { ...task, userId: "bob" } };
  await items((handle) => handle.update("0000", changes));
  expect(await stored()).toEqual([{ ...changes, task: { ...changes.task, admin } }]);
});

test("an update that makes an earlier member of a union fit too keeps the fields that it does not name", async () => {
  const members = [z.object({ size: z.number().max(5) }), z.object({ size: z.number(), why: z.string() })];
  const { items, read } = await storeWith(appWith(defineTable(z.union(members))), [{ size: 9, why: "bulk" }]);
  await items((handle) => handle.update("0000", { size: 1 }));
  expect(await read()).toEqual([{ size: 1, why: "bulk" }]);
});
