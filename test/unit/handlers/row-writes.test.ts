import { defineApp, defineSchema, defineTable, unset } from "tidewire";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { fieldsOf, open, refusal } from "./setup.ts";

/** Inserts a row, and gives its fields after an update. */
function updated(validator, row, changes) {
  return open(defineSchema({ rows: defineTable(validator) })).run(async (ctx) => {
    const id = await ctx.table("rows").insert(row);
    await ctx.table("rows").update(id, changes);
    return fieldsOf(await ctx.table("rows").get(id));
  });
}

describe.each(["note", "$x", "constructor"])("the field %s", (field) => {
  const note = z.object({ title: z.string(), [field]: z.string().optional() });
  const row = { title: "a", [field]: "kept" };

  test("is not erased by undefined, and the error names both remedies", async () => {
    const { code, message } = await updated(note, row, { [field]: undefined }).catch((error) => error);
    expect(code).toBe("invalid_value");
    expect(message).toMatch(/Leave the key out.*\?\? unset/);
  });

  test("may be undefined where there is nothing to erase", async () => {
    expect(await updated(note, { title: "a" }, { title: "b", [field]: undefined })).toEqual({ title: "b" });
  });

  test("is removed by unset", async () => {
    expect(await updated(note, row, { [field]: unset })).toEqual({ title: "a" });
  });
});

test("unset restores a default, and is refused for a required or a nested field", async () => {
  const task = z.object({ title: z.string(), size: z.number().default(1), meta: z.any().optional() });
  const row = { title: "a", size: 5 };
  expect(await updated(task, row, { size: unset })).toEqual({ title: "a", size: 1 });
  await expect(updated(task, row, { title: unset })).rejects.toMatchObject(refusal("invalid_value", "title"));
  await expect(updated(task, row, { meta: { a: unset } })).rejects.toMatchObject(
    refusal("invalid_value", "unset"),
  );
});

const point = z.object({ x: z.number() });
const tree = z.object({
  get children() {
    return z.array(tree);
  },
});
const chain = z.lazy(() => z.object({ next: chain.optional() }));

test.each([
  ["value.y", point, { x: 1 }, { x: 1, y: 2 }],
  ["value.$y", point, { x: 1 }, { x: 1, $y: 2 }],
  ["value.__proto__", point, { x: 1 }, JSON.parse('{"x":1,"__proto__":2}')],
  ["value.z", mini.object({ x: mini.number() }), { x: 1 }, { x: 1, z: 2 }],
  ["value[0].y", z.array(point), [{ x: 1 }], [{ x: 1, y: 2 }]],
  ["value[1].y", z.tuple([z.null(), point]), [null, { x: 1 }], [null, { x: 1, y: 2 }]],
  ["value.$k.y", z.record(z.string(), point), { $k: { x: 1 } }, { $k: { x: 1, y: 2 } }],
  ["value.u", z.union([point, z.object({ u: z.number() })]), { u: 1 }, { x: 1, u: 2 }],
  ["value.w", point.and(z.object({ v: z.number() })), { x: 1, v: 1 }, { x: 1, v: 1, w: 2 }],
  ["value.children[0].y", tree, { children: [{ children: [] }] }, { children: [{ children: [], y: 2 }] }],
  ["value.next.y", chain, { next: {} }, { next: { y: 2 } }],
])("the undeclared key %s is refused by its path", async (path, value, good, bad) => {
  const table = z.object({ value });
  expect(await updated(table, { value: good }, { value: good })).toEqual({ value: good });
  await expect(updated(table, { value: bad }, {})).rejects.toMatchObject(refusal("invalid_value", path));
  await expect(updated(table, { value: good }, { value: bad })).rejects.toMatchObject(
    refusal("invalid_value", path),
  );
});

test("an update to another member of a union leaves only that member's fields", async () => {
  const media = z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("photo"), title: z.string(), width: z.number() }),
    z.object({ kind: z.literal("song"), title: z.string(), seconds: z.number() }),
  ]);
  const photo = { kind: "photo", title: "t", width: 1 };
  const song = { kind: "song", seconds: 2 };
  expect(await updated(media, photo, song)).toEqual({ ...song, title: "t" });
  await expect(updated(media, photo, { kind: "song" })).rejects.toMatchObject(
    refusal("invalid_value", "seconds"),
  );
  await expect(updated(media, photo, { seconds: 2 })).rejects.toMatchObject(
    refusal("invalid_value", "seconds"),
  );
});

test("a transform in z.lazy is refused at definition, even one that is declared further down", () => {
  const doubled = z.number().transform((number) => number * 2);
  expect(() => defineTable(z.object({ size: z.lazy(() => z.array(doubled)) }))).toThrow(
    'transform at "size"',
  );
  const schema = defineSchema({ rows: defineTable(z.object({ size: z.lazy(() => later) })) });
  const later = doubled.optional();
  expect(() => defineApp({ schema, functions: {}, authorize: () => true })).toThrow('transform at "size"');
});
