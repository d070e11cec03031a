import { expect, test } from "vitest";
import { api, idsOf, mainBoard, note, numbers, pushOf, shareWorkerd, type TestStore } from "./stage.ts";

const stage = shareWorkerd();
const setMode = (store: TestStore, mode: string) =>
  store.write({ table: "settings", id: "mode", value: { mode } });

test("R1 a miss, an empty range and a table that does not exist yet are all dependencies", async () => {
  const store = stage.newStore();
  const { watch, sync } = store.client();
  const states = [
    watch(api.get, { id: "a" }),
    watch(api.computed, mainBoard),
    watch(api.view, { table: "later" }),
  ];
  await sync();
  expect(states.map((state) => state().data)).toEqual([null, [], []]);
  await store.write(note("a", 1), { table: "later", id: "b", value: { n: 1 } });
  await sync();
  expect(states.map((state) => state().data)).toMatchObject([{ id: "a" }, [{ id: "a" }], [{ id: "b" }]]);
});

test("R1 Unicode order: the matcher and the client place rows as SQLite does", async () => {
  const store = stage.newStore();
  const { watch, sync } = store.client();
  const plan = { index: "by_title", range: { gte: "\uff3a" } };
  const states = [watch(api.view, plan), watch(api.computed, plan)];
  await sync();
  for (const title of ["Z", "\uff3a", "\u{1d655}"]) await store.write(note(title, 0));
  await sync();
  for (const state of states) expect(idsOf(state().data)).toEqual(["\uff3a", "\u{1d655}"]);
});

test("R2 a write outside what was read runs no handler and sends no byte", async () => {
  const store = stage.newStore();
  await store.write(note("a", 1), note("b", 2), note("c", 3));
  const { watch, sync } = store.client();
  watch(api.get, { id: "a" });
  for (const ref of [api.view, api.computed]) {
    watch(ref, { ...mainBoard, limit: 2 });
    watch(ref, { ...mainBoard, range: { lt: 3 } });
  }
  await sync();
  await store.reading();
  await store.write(note("c", 3, "past the limit"), note("d", 0, "d", "other"), {
    table: "log",
    id: "a",
    value: {},
  });
  await store.write(note("a", 1));
  expect(await sync()).toEqual([]);
  expect((await store.reading()).runs).toEqual({});
});

test("R2 a rerun that changes nothing sends nothing, and a view's change runs nothing", async () => {
  const store = stage.newStore();
  await store.write(note("a", 1));
  const [computing, viewing] = [store.client(), store.client()];
  computing.watch(api.titles, mainBoard);
  viewing.watch(api.view, mainBoard);
  await Promise.all([computing.sync(), viewing.sync()]);
  await store.reading();
  await store.write(note("a", 2));
  expect(await computing.sync()).toEqual([]);
  expect(await viewing.sync()).toHaveLength(1);
  expect((await store.reading()).runs).toEqual({ titles: 1 });
});

test("R3 a run is shared until it reads the principal, and then only by equal id and claims", async () => {
  const store = stage.newStore();
  const clients = ["ann", "ann", "ann:admin", "bob"].map((token) => store.client({ token }));
  const states = clients.map(({ watch }) => watch(api.moody));
  async function afterMode(mode: string) {
    await setMode(store, mode);
    await Promise.all(clients.map(({ sync }) => sync()));
    const seen = states.map((state) => state().data ?? state().error.code);
    return { seen, runs: (await store.reading()).runs.moody };
  }
  await afterMode("start");
  const shared = { seen: ["anyone", "anyone", "anyone", "anyone"], runs: 1 };
  expect(await afterMode("plain")).toEqual(shared);
  const ann = { id: "ann", claims: {} };
  const personal = [ann, ann, { id: "ann", claims: { role: "admin" } }, { id: "bob", claims: {} }];
  expect(await afterMode("personal")).toEqual({ seen: personal, runs: 3 });
  expect(await afterMode("plain")).toEqual(shared);
  expect(await afterMode("refuse")).toEqual({ seen: ["anyone", "anyone", "anyone", "not_ann"], runs: 3 });
});

test("R3 auth is checked for each subscriber of a shared run", async () => {
  const store = stage.newStore();
  const seen: unknown[] = [];
  for (const token of ["ann", undefined, "bob"]) {
    const { watch, sync } = store.client({ token });
    const state = watch(api.membersOnly);
    await sync();
    seen.push(state().data ?? state().error.code);
  }
  expect(seen).toEqual(["inside", "unauthenticated", "inside"]);
  expect((await store.reading()).runs).toEqual({ membersOnly: 1 });
});

test("R3 an equal view is sent once, whichever queries return it", async () => {
  const store = stage.newStore();
  await store.write(note("a", 1));
  const subscribe = ["view", "nestedView"].map((path, id) => ({ id, path, args: mainBoard }));
  const { first, next } = await store.socket({ subscribe });
  expect([first.results.length, first.views.length]).toEqual([2, 1]);
  await store.write(note("b", 2));
  expect((await next()).views).toHaveLength(1);
});

test.each([
  ["crash", "internal"],
  ["hang", "io_not_allowed"],
])("R4 a query that is made to %s loses its data, holds nobody up, and recovers", async (mode, code) => {
  const store = stage.newStore();
  const { watch, sync } = store.client();
  const [moody, settings] = [watch(api.moody), watch(api.computed, { table: "settings" })];
  await sync();
  await setMode(store, mode);
  await sync();
  expect(moody()).toMatchObject({ status: "error", data: undefined, error: { code } });
  expect(settings().data).toMatchObject([{ mode }]);
  await setMode(store, "plain");
  await sync();
  expect(moody()).toMatchObject({ status: "live", data: "anyone" });
});

test("an unexpected exception reaches the caller as a request id, and the log in full", async () => {
  const store = stage.newStore();
  await setMode(store, "crash");
  const { error } = await store.call("moody");
  expect(JSON.stringify(error)).not.toContain("secret");
  await expect
    .poll(() => stage.workerd.logs.find(({ message }) => message.includes(error.data.requestId))?.message)
    .toContain("A secret detail.");
});

test("R4 One bad subscriber, and one dead socket: nobody else notices", async () => {
  const store = stage.newStore();
  const good = store.client();
  const notes = good.watch(api.view, mainBoard);
  await good.sync();
  const subscribe = [
    { id: 1, path: "view", args: { index: "no_such_index" } },
    { id: 2, path: "view", args: mainBoard },
  ];
  const bad = await store.socket({ subscribe });
  expect(bad.first.results[0][2].error.code).toBe("invalid_argument");
  expect(await good.sync()).toEqual([]);
  bad.socket.close();
  await store.write(note("a", 1));
  expect(await good.sync()).toHaveLength(1);
  expect([idsOf(notes().data), good.sockets.length]).toEqual([["a"], 1]);
});

test("R5 a one-field change is one frame of at most 150 bytes, however large the row", async () => {
  const store = stage.newStore();
  const id = `doc_${"x".repeat(32)}`;
  await store.write(note(id, 1, "long ".repeat(200)), ...numbers(200).map((n) => note(`n${n}`, n)));
  const { watch, sync } = store.client();
  watch(api.view, mainBoard);
  await sync();
  await store.call("edit", { id, fields: { rank: 150.5 } });
  const frames = await sync();
  expect(frames).toHaveLength(1);
  expect(Buffer.byteLength(frames[0]!)).toBeLessThanOrEqual(150);
});

test("R5 a nested computed list is patched, with a position only for what is new or moved", async () => {
  const store = stage.newStore();
  await store.write(...numbers(50).map((n) => note(`n${n}`, n)));
  const { next } = await store.socket({ subscribe: [{ id: 1, path: "titles", args: mainBoard }] });
  await store.write(note("n0", 99), note("new", 4.5), { id: "n20" }, note("n30", 30, "edited"));
  const rows = [
    "rows",
    { n30: ["fields", { title: ["edited"] }] },
    ["n20"],
    [
      [4, { id: "new", title: "new" }],
      [49, "n0"],
    ],
  ];
  expect((await next()).results[0][2].patches).toEqual([["fields", { board: ["fields", { notes: rows }] }]]);
});

test("R6 a push's outcomes and every query that it changes arrive in one frame", async () => {
  const store = stage.newStore();
  const subscribe = ["view", "computed", "titles"].map((path, id) => ({ id, path, args: mainBoard }));
  const { send, next } = await store.socket({ subscribe });
  await store.reading();
  send({ type: "changes", push: pushOf(numbers(64).map((n) => ["write", { writes: [note(`n${n}`, n)] }])) });
  const { at, views, results, outcomes, more } = await next();
  expect([at, views[0][2].length, results.length, outcomes.length, more]).toEqual([64, 64, 2, 64, undefined]);
  expect((await store.reading()).runs).toEqual({ computed: 1, titles: 1 });
});

test("R6 queries move together through an update of many frames, and through a reconnection", async () => {
  const store = stage.newStore();
  const tables = ["a", "b", "c"];
  const writeAll = (n: number) =>
    store.write(...tables.map((table) => ({ table, id: "row", value: { n, text: `${n}`.repeat(600_000) } })));
  await writeAll(0);
  const { client, watch, sync, sockets } = store.client({ notifyIntervalMs: 0 });
  const states = tables.map((table, index) => watch(index === 1 ? api.computed : api.view, { table }));
  await sync();
  const seen = new Set<string>();
  const look = () => seen.add(states.map((state) => state().data[0].n).join());
  client.subscribe(api.view, { table: "a" }, look);
  sockets[0]!.addEventListener("message", look);
  await writeAll(1);
  expect((await sync()).length).toBeGreaterThan(1);
  sockets[0]!.close();
  await writeAll(2);
  await expect.poll(() => [...seen]).toEqual(["0,0,0", "1,1,1", "2,2,2"]);
});
