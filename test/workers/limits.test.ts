import { expect, test } from "vitest";
import { app, type Reading, type Writing } from "./app.ts";
import { newStore, numbers, overLimit } from "./store.ts";

const MIB = 2 ** 20;
const nested = (depth: number): unknown => (depth === 0 ? 1 : [nested(depth - 1)]);
const fields = (count: number, prefix = "f") =>
  Object.fromEntries(numbers(count).map((n) => [prefix + n, 1]));
const put = (ctx: Writing, value: object) => ctx.table("things").insert(value as never);

// Each is run with the most that is allowed, and with one more.
test.each<[limit: string, most: number, (ctx: Writing, amount: number) => unknown]>([
  ["rowBytes", MIB, (ctx, bytes) => put(ctx, { a: "x".repeat(bytes - '{"a":""}'.length) })],
  ["returnBytes", 2 * MIB, (_ctx, bytes) => "x".repeat(bytes - 2)],
  ["valueDepth", 64, (ctx, depth) => put(ctx, { a: nested(depth - 1) })],
  ["containerItems", 10_000, (ctx, count) => put(ctx, { a: numbers(count) })],
  [
    "containerItems",
    10_000,
    async (ctx, count) => ctx.table("things").update(await put(ctx, fields(5000)), fields(count - 5000, "g")),
  ],
  ["propertyNameBytes", 256, (ctx, bytes) => put(ctx, { ["é".repeat(100) + "x".repeat(bytes - 200)]: 1 })],
  ["idBytes", 1024, (ctx, bytes) => put(ctx, { id: "é".repeat(500) + "x".repeat(bytes - 1000) })],
  ["idBytes", 1024, (ctx, bytes) => ctx.table("things").documentId("x".repeat(bytes))],
  ["indexKeyBytes", 4096, (ctx, bytes) => put(ctx, { key: "x".repeat(bytes - 2) })],
  [
    "mutationRowsWritten",
    1000,
    (ctx, count) => Promise.all(numbers(count).map((n) => put(ctx, { id: `${n}` }))),
  ],
  [
    "mutationRowsRead",
    10_000,
    (ctx, count) => Promise.all(numbers(count).map(() => ctx.table("none").get("a"))),
  ],
  [
    "mutationJobs",
    100,
    (ctx, count) => numbers(count).forEach(() => ctx.scheduler.runAfter(1e9, app.functions.increment, {})),
  ],
])("%s allows %i and no more", async (limit, most, use) => {
  await expect(newStore().write((ctx) => use(ctx, most + 1))).rejects.toMatchObject(overLimit(limit));
  await expect(newStore().write((ctx) => use(ctx, most))).resolves.toBeDefined();
});

test("mutationBytesWritten counts the arguments of jobs", async () => {
  const args = { note: "x".repeat(MIB - 100) };
  const scheduling = newStore().write((ctx) =>
    numbers(17).forEach(() => ctx.scheduler.runAfter(1e9, app.functions.increment, args)),
  );
  await expect(scheduling).rejects.toMatchObject(overLimit("mutationBytesWritten"));
});

test("argumentBytes bounds a call's arguments", async () => {
  const call = newStore().handle.mutation(app.functions.increment, { note: "x".repeat(2 * MIB) });
  await expect(call).rejects.toMatchObject(overLimit("argumentBytes"));
});

test("queryRowsRead bounds a handler but not its views, and queryDependencies its empty reads", async () => {
  const store = newStore();
  await store.write((ctx) => Promise.all(numbers(1000).map((n) => ctx.table("log").insert({ id: `${n}` }))));
  const plans = (ctx: Reading, count: number) => numbers(count).map(() => ctx.table("log").query());
  const counts = (count: number) =>
    store.read((ctx) => Promise.all(plans(ctx, count).map((plan) => plan.count())));
  expect(await counts(10)).toHaveLength(10);
  await expect(counts(11)).rejects.toMatchObject(overLimit("queryRowsRead"));
  expect(await store.read((ctx) => plans(ctx, 11))).toHaveLength(11);
  const emptyReads = store.read((ctx) => Promise.all(numbers(10_001).map(() => ctx.table("none").list())));
  await expect(emptyReads).rejects.toMatchObject(overLimit("queryDependencies"));
});

test("resultRows and resultBytes bound a query's result", async () => {
  const store = newStore();
  await expect(store.read(() => numbers(50_001))).rejects.toMatchObject(overLimit("resultRows"));
  await expect(store.read(() => "x".repeat(16 * MIB))).rejects.toMatchObject(overLimit("resultBytes"));
});

test.each([
  ["NaN", NaN],
  ["Infinity", Infinity],
  ["64 bits", 2n ** 63n],
  ["invalid Date", new Date(NaN)],
  ["surrogate", "\ud800"],
  ["undefined", undefined],
  ["Map", new Map()],
  ["function", () => {}],
  ["await", Promise.resolve()],
])("Rich values: a refusal that says %s has the path", async (cause, value) => {
  const message = expect.stringMatching(new RegExp(String.raw`^things\.a\.b\[1\] is .*${cause}`));
  const write = newStore().write((ctx) => put(ctx, { a: { b: [0, value] } }));
  await expect(write).rejects.toMatchObject({
    code: "invalid_value",
    message,
    data: { path: ["a", "b", 1] },
  });
});

test("an array in an indexed field is refused", async () => {
  const write = newStore().write((ctx) => put(ctx, { key: [1] }));
  await expect(write).rejects.toMatchObject({ code: "invalid_value" });
});
