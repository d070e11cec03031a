import { memoryStorage } from "tidewire/client";
import { expect, test } from "vitest";
import {
  api,
  entryWith,
  idsOf,
  mainBoard,
  note,
  numbers,
  pushOf,
  shareWorkerd,
  type TestStore,
} from "./stage.ts";

// Lowered as an app can, so that a test reaches them quickly.
const stage = shareWorkerd(
  "Object.assign(app.limits, { subscriptions: 4, resultRows: 30, liveDataBytes: 3e6, pushBytes: 1000 })",
);
const subscribe = ["view", "titles"].map((path, id) => ({ id, path, args: mainBoard }));

/** Subscribes and leaves. Gives the function that comes back with the digests of what was received. */
async function visit(store: TestStore) {
  const { first, socket } = await store.socket({ subscribe });
  socket.close();
  const hello = {
    subscribe: subscribe.map((request) => ({ ...request, digest: first.results[request.id][1] })),
    views: [first.views[0].slice(0, 2)],
  };
  return async () => {
    const { views, results } = (await store.socket(hello)).first;
    return { operations: views[0][2], isSnapshot: views[0][3] === true, result: results[1][2] };
  };
}

const UNCHANGED = { operations: [], isSnapshot: false, result: { patches: [] } };

test("R7 a current digest gets no data, a recent one patches, and one past the history a snapshot", async () => {
  const store = stage.newStore();
  await store.write(note("a", 1), note("b", 2));
  const comeBack = await visit(store);
  expect(await comeBack()).toMatchObject(UNCHANGED);
  await store.write(note("c", 3));
  await store.write({ id: "a" });
  const patched = await comeBack();
  expect(patched).toMatchObject({ operations: [expect.arrayContaining(["c"]), "a"], isSnapshot: false });
  // One patch stands for both writes, so that nothing from in between is sent.
  expect(patched.result.patches).toHaveLength(1);
  const writer = await store.socket();
  for (const n of numbers(130)) {
    writer.send({ type: "changes", push: pushOf([["edit", { id: "c", fields: { title: `${n}` } }]], n + 1) });
    await writer.next();
  }
  const late = await comeBack();
  expect([late.isSnapshot, late.operations.length, idsOf(late.result.value.board.notes)]).toEqual([
    true,
    2,
    ["b", "c"],
  ]);
});

test("R7 history dies with the object, but an unchanged result is still not sent again", async () => {
  const store = stage.newStore();
  await store.write(note("a", 1));
  const comeBack = await visit(store);
  await store.evict();
  expect(await comeBack()).toMatchObject(UNCHANGED);
  await store.write(note("b", 2));
  await store.evict();
  expect(await comeBack()).toMatchObject({ isSnapshot: true, result: { value: expect.anything() } });
});

test("R7 a digest of other data at the same commit number is not taken for current", async () => {
  const [original, restored] = [stage.newStore(), stage.newStore()];
  await original.write(note("a", 1, "one"));
  await restored.write(note("a", 1, "two"));
  const { first } = await original.socket({ subscribe });
  const hello = {
    subscribe: subscribe.map((request) => ({ ...request, digest: first.results[request.id][1] })),
    views: [first.views[0].slice(0, 2)],
  };
  const other = (await restored.socket(hello)).first;
  expect(other.at).toBe(first.at);
  expect(other.views[0][2][0][4].title).toBe("two");
  expect(other.results[1][2].value.board.notes).toEqual([{ id: "a", title: "two" }]);
});

test("R7 Reload: a stored result costs a short answer after the object was evicted", async () => {
  const store = stage.newStore();
  await store.write(...numbers(30).map((n) => note(`n${n}`, n, "words ".repeat(50))));
  const storage = memoryStorage();
  const loads: number[] = [];
  for (const _load of ["first", "again"]) {
    const { client, watch, sync } = store.client({ storage });
    await client.waitForLocalData();
    const states = [watch(api.view, mainBoard), watch(api.computed, mainBoard)];
    loads.push((await sync()).join("").length);
    for (const state of states) expect([state().status, state().data.length]).toEqual(["live", 30]);
    // A mutation is queued on the device behind whatever was being stored.
    await (
      await client.mutate.increment({})
    ).confirmed;
    client.dispose();
    await store.evict();
  }
  expect(loads[0]).toBeGreaterThan(18_000);
  expect(loads[1]).toBeLessThan(400);
});

test("R8 Hidden timer: an idle store holds no timer, sleeps through heartbeats, and wakes to the same socket", async () => {
  const store = stage.newStore();
  await store.write(note("a", 1));
  await store.reading();
  const { send, next, frames } = await store.socket({ subscribe });
  await store.call("computed");
  expect(await store.reading()).toMatchObject({ timers: 0, rowsWritten: 0 });
  await store.evict();
  send("ping");
  await next((frame) => frame === "pong");
  expect(await store.reading()).toMatchObject({ wakings: 0 });

  await store.call("get", { id: "a" });
  expect(await store.reading()).toMatchObject({ wakings: 1, timers: 0, rowsWritten: 0 });
  await store.evict();
  await store.write(note("a", 1, "edited"));
  const { views, results } = await next();
  expect(views[0][2]).toEqual([["a", 2, expect.any(Number), { title: "edited" }]]);
  expect(results[0][2].patches).toHaveLength(1);
  expect(frames.map(({ type }) => type)).toEqual(["welcome"]);
});

test("R8 subscriptions too large for the socket's attachment outlive hibernation too", async () => {
  const store = stage.newStore();
  const { watch, sync, sockets } = store.client();
  const notes = watch(api.view, { index: "by_title", range: { lt: "z".repeat(20_000) } });
  await sync();
  await store.evict();
  await store.write(note("a", 1));
  await expect.poll(() => idsOf(notes().data)).toEqual(["a"]);
  expect(sockets).toHaveLength(1);
});

test("R8 a reader that was behind when the store slept is caught up once it reads again", async () => {
  const store = stage.newStore();
  const { send, next, frames } = await store.socket({
    subscribe: [{ id: 1, path: "view", args: { table: "big" } }],
  });
  for (const letter of "abc")
    await store.write({ table: "big", id: "row", value: { text: letter.repeat(600_000) } });
  const ack = await next((frame) => frame.type === "ack");
  await store.evict();
  send(ack);
  await expect.poll(() => frames.map(({ type }) => type)).toContain("resync");
});

test("a live view that outgrows resultRows fails, and recovers when it shrinks", async () => {
  const store = stage.newStore();
  await store.write(...numbers(30).map((n) => note(`n${n}`, n)));
  const { watch, sync } = store.client();
  const notes = watch(api.view, mainBoard);
  await sync();
  await store.write(note("one more", 0));
  await sync();
  expect(notes().error).toMatchObject({ code: "limit_exceeded", data: { limit: "resultRows" } });
  await store.write({ id: "n3" });
  await sync();
  expect(notes().data).toHaveLength(30);
});

test("a subscription past the limit is refused alone", async () => {
  const requests = numbers(5).map((id) => ({ id, path: "get", args: { id: `${id}` } }));
  const { results } = (await stage.newStore().socket({ subscribe: requests })).first;
  const refused = results.filter(([, , result]) => result.error);
  expect(refused).toMatchObject([
    [4, "", { error: { code: "limit_exceeded", data: { limit: "subscriptions" } } }],
  ]);
  expect(results).toHaveLength(5);
});

test("past liveDataBytes a write that grows the store fails, and one that shrinks it passes", async () => {
  const store = stage.newStore();
  const big = (id: string, chars: number) => ({ table: "big", id, value: { text: "x".repeat(chars) } });
  for (const id of "abc") await store.write(big(id, 990_000));
  const { error } = await store.call("write", { writes: [big("d", 40_000)] });
  expect(error).toMatchObject({ code: "limit_exceeded", data: { limit: "liveDataBytes" } });
  await store.write(big("d", 40_000), { table: "big", id: "a" });
});

test("a push past pushBytes is answered in part, and its first mutation always runs", async () => {
  const push = pushOf(numbers(3).map(() => ["increment", { note: "x".repeat(1200) }]));
  expect((await stage.newStore().socket({ push })).first.outcomes).toEqual([{ id: 1, value: 1 }]);
});

test("R8 a socket that outlived a deploy gets the new code's results at the next waking", async () => {
  const store = stage.newStore();
  const { watch, sync, sockets } = store.client();
  const release = watch(api.release);
  await sync();
  await store.evict();
  // Restarting workerd would close the socket, so the running one is told that it is other code.
  await fetch(`${stage.workerd.url}/deploy?release=second`);
  await store.call("increment");
  await expect.poll(() => release().data).toBe("second");
  expect(sockets).toHaveLength(1);

  await stage.workerd.restart({ entry: entryWith('globalThis.RELEASE = "third"') });
  await expect.poll(() => release().data).toBe("third");
});
