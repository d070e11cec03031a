import { defineTable } from "tidewire";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { api, appWith, fieldsOf, idsOf, storeWith, table } from "./setup.ts";

const title = z.string();
const plain = appWith(table({ title }));
const TWO = [{ title: "red fox" }, { title: "red hen" }];

describe("a new default", () => {
  test("is read, indexed, sorted and searched, in queries, mutations and actions", async () => {
    const { t, call, items } = await storeWith(plain, TWO);
    const reads = async (ctx) => {
      const rows = ctx.table("items");
      return [
        await rows.query().withIndex("by_archived", [false]).toArray(),
        await rows.scan({ prefix: { sortKey: "in" } }).toArray(),
      ].map(idsOf);
    };
    const later = table({ title, archived: z.boolean().default(false), box: z.string().default("inbox") })
      .index("by_archived", ["archived"])
      .sortKey("box")
      .searchIndex("words", { fields: ["title", "box"], filterFields: ["archived"] });
    await t.deploy(
      appWith(later, ({ query, mutation, action }) => ({
        functions: {
          query: query({ handler: reads }),
          mutation: mutation({ handler: reads }),
          action: action({ handler: reads }),
          find: query({
            handler: (ctx) => ctx.table("items").search("words", "inbox", { filter: { archived: false } }),
          }),
        },
      })),
    );
    const both = ["0000", "0001"];
    for (const path of ["action", "query", "mutation"]) expect(await call(path)).toEqual([both, both]);
    expect(await call("find")).toMatchObject([{ archived: false }, { archived: false }]);
    await items((rows) => rows.update("0000", { archived: true }));
    expect(await call("query")).toEqual([["0001"], both]);
    expect(idsOf(await call("find"))).toEqual(["0001"]);
  });

  test("joins an index that was there before it, and leaves it again", async () => {
    const ranked = (rank) => appWith(table({ title, rank }).index("by_rank", ["rank"]));
    const { t, items } = await storeWith(ranked(z.number().optional()), [{ title: "a", rank: 2 }, TWO[0]!]);
    const order = async () => idsOf(await items((rows) => rows.query().withIndex("by_rank").toArray()));
    await t.deploy(ranked(z.number().default(1)));
    expect(await order()).toEqual(["0001", "0000"]);
    await t.deploy(ranked(z.number().optional()));
    expect(await order()).toEqual(["0000"]);
  });

  const size = z.number().default(1);
  const kinds = (more) => ["a", "b"].map((kind) => z.object({ kind: z.literal(kind), ...more(kind) })) as any;
  const apart = (a, b) => z.union([z.object({ a: title, ...a }), z.object({ b: title, ...b })]);
  test.each<[string, any, any, unknown, unknown]>([
    ["an object", z.object({}), z.object({ size }), {}, { size: 1 }],
    ["an array", z.array(z.object({})), z.array(z.object({ size })), [{}], [{ size: 1 }]],
    ["a record", z.any(), z.record(title, z.object({ size })), { k: {} }, { k: { size: 1 } }],
    ["a record of known keys", z.any(), z.record(z.enum(["a", "b"]), size), { a: 5 }, { a: 5, b: 1 }],
    ["no partial record", z.any(), z.partialRecord(z.enum(["a", "b"]), size), { a: 5 }, { a: 5 }],
    ["a new object", z.any(), z.object({ size }).prefault({}), undefined, { size: 1 }],
    ["a catch", z.any(), z.number().catch(3), undefined, 3],
    ["a date", z.any(), z.date().default(new Date(7)), undefined, new Date(7)],
    ["an intersection", z.any(), z.object({ title }).and(z.object({ size })), TWO[0], { ...TWO[0], size: 1 }],
    [
      "one member of a tagged union",
      z.any(),
      z.array(
        z.discriminatedUnion(
          "kind",
          kinds((kind) => (kind === "a" ? { size } : {})),
        ),
      ),
      [{ kind: "a" }, { kind: "b" }],
      [{ kind: "a", size: 1 }, { kind: "b" }],
    ],
    [
      "the members of a union without tags",
      z.any(),
      z.array(apart({ size }, { size: z.number().default(2) })),
      [{ a: "" }, { b: "" }],
      [
        { a: "", size: 1 },
        { b: "", size: 2 },
      ],
    ],
  ])("fills %s", async (_, earlier, later, value, expected) => {
    const { t, read } = await storeWith(appWith(table({ value: earlier.optional() })), [{ value }]);
    await t.deploy(appWith(table({ value: later })));
    expect(await read()).toEqual([{ value: expected }]);
  });

  const leveled = (level) => appWith(table({ title, level }).index("by_level", ["level"]));
  test("stays as first seen when it is edited, rolled back, made required or exported", async () => {
    const { t, read, items, exported } = await storeWith(plain, [{ title: "old" }]);
    const expected = [{ title: "old", level: 1 }];
    for (const level of [z.number().default(1), z.number().default(2), undefined, z.number().default(3)]) {
      await t.deploy(level ? leveled(level) : plain);
      expect(await read()).toEqual(level ? expected : [{ title: "old" }]);
    }
    const copy = await storeWith(leveled(z.number().default(4)));
    await copy.restore(await exported());
    expect(await copy.read()).toEqual(expected);
    await t.deploy(leveled(z.number()));
    expect(await read()).toEqual(expected);
    expect(await items((rows) => rows.query().withIndex("by_level", [1]).count())).toBe(1);
    await t.deploy(leveled(z.string().default("low")));
    expect(await read()).toEqual([{ title: "old", level: "low" }]);
  });

  test("is not stored by an update of another field", async () => {
    const { t, items, read, stored } = await storeWith(plain, [{ title: "old" }]);
    await t.deploy(leveled(z.number().default(1)));
    await read();
    await t.deploy(leveled(z.number().default(2)));
    await items((rows) => rows.update("0000", { title: "new" }));
    expect([await read(), await stored()]).toEqual([[{ title: "new", level: 1 }], [{ title: "new" }]]);
  });
});

describe("a removed field", () => {
  const indexed = (shape) =>
    table(shape)
      .sortKey("title")
      .searchIndex("words", { fields: ["title"] });
  const secret = z.string();
  const before = appWith(indexed({ title, secret, keys: z.array(z.object({ title, secret })) }));
  const reads = async (ctx) => {
    const rows = ctx.table("items");
    const found = [await rows.get("0000"), await rows.list(), await rows.scan().entries().toArray()];
    return [
      found,
      await rows
        .query()
        .filter((row) => JSON.stringify(row).includes("hunter"))
        .count(),
    ];
  };
  const after = appWith(
    indexed({ title, keys: z.array(z.object({ title })) }),
    ({ query, mutation, action }) => ({
      functions: {
        query: query({ handler: reads }),
        mutation: mutation({ handler: reads }),
        action: action({ handler: reads }),
        find: query({ handler: (ctx) => ctx.table("items").search("words", "red") }),
        scan: query({ handler: (ctx) => ctx.table("items").scan() }),
      },
    }),
  );
  const row = { title: "red", secret: "hunter2", keys: [{ title: "door", secret: "hunter3" }] };
  const shown = { title: "red", keys: [{ title: "door" }] };

  test("reaches no handler and no administrator's page, but an export", async () => {
    const { t, call, admin, stored } = await storeWith(before, [row]);
    await t.deploy(after);
    for (const path of ["query", "mutation", "action", "find", "scan", "all"])
      expect(JSON.stringify(await call(path))).toMatch(/^(?!.*hunter).*door/);
    expect((await call("query"))[1]).toBe(0);
    expect((await admin("rows.read", { table: "items" })).rows[0].value).toEqual(shown);
    expect(await stored()).toEqual([row]);
  });

  test.each(["asleep", "offline"])("leaves a client that was %s, and is in no patch", async (state) => {
    const { t, items } = await storeWith(before, [row]);
    const client = t.client();
    const seen: any[] = [];
    client.subscribe(api.all, {}, (rows) => seen.push(rows.map(fieldsOf)));
    await t.settle();
    expect(seen.at(-1)).toEqual([row]);
    if (state === "offline") await t.goOffline(client);
    await t.deploy(after);
    await items(() => null);
    await t.goOnline(client);
    expect(seen.at(-1)).toEqual([shown]);
    await items((rows) => rows.update("0000", { title: "blue" }));
    await t.settle();
    expect(seen.at(-1)).toEqual([{ ...shown, title: "blue" }]);
    const reloaded = await t.reload(client);
    expect(JSON.stringify(await reloaded.query((ctx) => ctx.table("items").list()))).not.toMatch("hunter");
  });

  test("leaves a nested index and a search that still name it", async () => {
    const nested = (shape) =>
      appWith(
        table({ meta: z.object(shape) })
          .index("by_secret", ["meta.secret"])
          .searchIndex("words", { fields: ["meta.secret"] }),
        ({ query }) => ({
          functions: { find: query({ handler: (ctx) => ctx.table("items").search("words", "hunter") }) },
        }),
      );
    const { t, call, items } = await storeWith(nested({ secret }), [{ meta: { secret: "hunter" } }]);
    const counts = async () => [
      (await call("find")).length,
      await items((rows) => rows.query().withIndex("by_secret").count()),
    ];
    await t.deploy(nested({}));
    expect(await counts()).toEqual([0, 0]);
    await t.deploy(nested({ secret }));
    expect(await counts()).toEqual([1, 1]);
  });

  test.each([
    ["with", { kind: z.literal("user") }, { kind: "user" }],
    ["without", { name: title }, { name: "ann" }],
  ])("is hidden though another member of a union %s tags declares it", async (_, user, fields) => {
    const robot = z.object({ kind: z.literal("robot"), secret });
    const members = (more) => appWith(defineTable(z.union([robot, z.object({ ...user, ...more })] as any)));
    const { t, read } = await storeWith(members({ secret }), [{ ...fields, secret: "hunter2" }]);
    await t.deploy(members({}));
    expect(await read()).toEqual([fields]);
  });

  test("is hidden when neither member has a tag", async () => {
    const members = (more) =>
      appWith(defineTable(z.union([z.object({ url: title, secret }), z.object({ title, ...more })])));
    const { t, read } = await storeWith(members({ secret }), [{ title: "a", secret: "hunter2" }]);
    await t.deploy(members({}));
    expect(await read()).toEqual([{ title: "a" }]);
  });
});

describe("what no longer fits", () => {
  test("a renamed field is logged once, and is in status until it is mended", async () => {
    const { t, admin, items, logged } = await storeWith(plain, TWO);
    await t.deploy(appWith(table({ name: title })));
    const misfits = async () => (await admin("status")).tables[0].misfits;
    expect(await misfits()).toMatchObject([
      { problem: "undeclared", field: "title", rows: 2, ids: ["0000", "0001"] },
      { problem: "invalid", field: "name", rows: 2 },
    ]);
    await t.hibernate();
    await misfits();
    expect(logged("rows_do_not_fit_schema")).toMatchObject([{ table: "items" }]);
    await items((rows) => rows.delete("0000"));
    await items((rows) => rows.update("0001", { name: "hen" }));
    expect(await misfits()).toMatchObject([{ field: "title", rows: 1 }]);
  });

  test("a renamed table is logged, and a large one is checked to its last row", async () => {
    const rows = Array.from({ length: 2100 }, (_, at) => ({ title: at < 2099 ? "long" : "" }));
    const { t, admin, logged } = await storeWith(plain, rows);
    await t.deploy(appWith(table({ title: title.min(1) })));
    expect((await admin("tables")).length).toBe(1);
    await t.advance(1000);
    expect(logged("rows_do_not_fit_schema")).toMatchObject([{ misfits: [{ rows: 1, ids: ["2099"] }] }]);
    await t.deploy(appWith({ things: table({ title }) }));
    expect((await admin("status")).tables[0]).toMatchObject({ name: "items", rows: 2100, isInSchema: false });
    expect(logged("table_not_in_schema")).toMatchObject([{ table: "items" }]);
  });

  test("a default or an optional field is no misfit", async () => {
    const { t, read } = await storeWith(plain, TWO);
    await t.deploy(appWith(table({ title, note: title.optional(), rank: z.number().default(0) })));
    await read();
    expect(t.logs).toEqual([]);
  });
});
