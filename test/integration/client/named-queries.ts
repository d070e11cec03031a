import { describe, expect, test, vi } from "vitest";
import { api } from "./app.ts";
import { connectTab, elsewhere, idsOf, openTab, settle, showNotes } from "./harness.ts";

const note = (id: string, rank: number) => ({ id, color: "red", rank });

describe("named queries", () => {
  test("query answers once, and offline from the device", async () => {
    const { store, network } = openTab();
    expect(await store.query(api.noteCount)).toBe(0);
    await elsewhere((mutate) => mutate.put(note("a", 1)));
    expect(await store.query(api.noteCount)).toBe(1);
    await expect(store.query(api.requiredNote, { id: "b" })).rejects.toMatchObject({ code: "missing" });
    network.cut();
    expect(await store.query(api.noteCount)).toBe(1);
  });

  test("query shows what the server made of every earlier write", async () => {
    const { store } = await connectTab();
    for (const id of ["a", "b", "c"]) await store.mutate.put(note(id, 1));
    expect(await store.query(api.noteCount)).toBe(3);
  });

  test("a reader may reorder its list, and no other reader's changes", async () => {
    await elsewhere((mutate) => Promise.all([mutate.put(note("a", 1)), mutate.put(note("b", 2))]));
    const { store } = openTab();
    const shown: unknown[] = [];
    for (let count = 0; count < 2; count++)
      store.subscribe(api.notes, { color: "red" }, (rows) => shown.push(idsOf(rows.reverse())));
    expect(idsOf((await store.query(api.notes, { color: "red" })).reverse())).toBe("b a");
    await settle();
    expect(shown).toEqual(["b a", "b a"]);
  });

  test("subscribe sorts, refreshes and stops", async () => {
    await elsewhere((mutate) => Promise.all([mutate.put(note("a", 1)), mutate.put(note("b", 2))]));
    const { store, network } = openTab();
    const shown: unknown[] = [];
    let direction = -1;
    const control = store.subscribe(api.notes, { color: "red" }, (rows) => shown.push(idsOf(rows)), {
      sort: (a, b) => direction * (a.rank - b.rank),
    });
    await store.pullOrThrow();
    direction = 1;
    await control.refresh();
    control();
    await store.pullOrThrow();
    await elsewhere((mutate) => mutate.put(note("unseen", 3)), store);
    expect(shown).toEqual(["b a", "a b"]);
    expect(network.received.join()).not.toContain("unseen");
  });

  test("equal subscriptions share one on the wire, until the last stops", async () => {
    const { store, network } = await connectTab();
    const [first, second] = [showNotes(store), showNotes(store)];
    await store.pullOrThrow();
    first.stop();
    first.stop();
    await elsewhere((mutate) => mutate.put(note("a", 1)), store);
    expect([first(), second()]).toEqual([[""], ["", "a"]]);
    expect(network.frames().flatMap(({ subscribe = [] }) => subscribe.map(({ path }) => path))).toEqual([
      ".sync",
      "notes",
    ]);
  });

  test("R4 an error takes the place of the data, and the query recovers", async () => {
    await elsewhere((mutate) => mutate.put(note("a", 1)));
    const { store } = openTab();
    const told: unknown[] = [];
    store.subscribe(api.requiredNote, { id: "a" }, ({ rank }) => told.push(rank), {
      onError: ({ code }) => told.push(code),
    });
    await store.pullOrThrow();
    await elsewhere((mutate) => mutate.remove({ id: "a" }), store);
    expect(store.watch(api.requiredNote, { id: "a" }).current()).toMatchObject({
      status: "error",
      data: undefined,
    });
    await elsewhere((mutate) => mutate.put(note("a", 2)), store);
    expect(told).toEqual([1, "missing", 2]);
  });

  test("C4 the first change is told at once, the rest of its frame together, and values are always current", async () => {
    const { store, clock, network } = openTab({ notifyIntervalMs: undefined });
    const shown = showNotes(store);
    const counts: number[] = [];
    store.subscribe(
      (ctx) => ctx.table("notes").query().count(),
      (count) => counts.push(count),
    );
    await store.pullOrThrow();
    network.cut();
    for (const [rank, id] of ["a", "b", "c"].entries()) await store.mutate.put(note(id, rank));
    expect(idsOf(store.watch(api.notes, { color: "red" }).current().data)).toBe("a b c");
    await clock.advance(15);
    expect([shown(), counts]).toEqual([
      ["", "a"],
      [0, 1],
    ]);
    await clock.advance(1);
    expect([shown(), counts]).toEqual([
      ["", "a", "a b c"],
      [0, 1, 3],
    ]);
    await clock.advance(16);
    await store.mutate.remove({ id: "a" });
    expect(shown().at(-1)).toBe("b c");
  });

  test("C4 unchanged rows keep their identity, through patches, replays and reconnections", async () => {
    await elsewhere((mutate) => Promise.all([mutate.put(note("a", 1)), mutate.put(note("b", 2))]));
    const { store, network, reconnect } = openTab();
    const onRows = vi.fn();
    store.subscribe(api.notes, { color: "red" }, onRows);
    await store.pullOrThrow();
    await elsewhere((mutate) => mutate.retitle({ id: "b", title: "theirs" }), store);
    network.cut();
    await store.mutate.retitle({ id: "b", title: "mine" });
    await elsewhere((mutate) => mutate.put(note("c", 3)));
    await reconnect();
    await settle();
    const lists = onRows.mock.calls.map(([rows]) => rows);
    expect(lists.map((rows) => rows[1].title)).toEqual([undefined, "theirs", "mine", "mine"]);
    expect(new Set(lists.map((rows) => rows[0])).size).toBe(1);
    expect(Object.isFrozen(lists[0][0])).toBe(true);
  });
});
