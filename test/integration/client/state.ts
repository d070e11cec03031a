import { createClient } from "tidewire/client";
import { describe, expect, test, vi } from "vitest";
import { api, schema, type app } from "./app.ts";
import {
  connectTab,
  elsewhere,
  openTab,
  settle,
  showNotes,
  signedInAs,
  storeId,
  workerd,
} from "./harness.ts";

const stateOf = ({ state, endReason, connectionStatus, isOnline, isBootstrapped, hasServerData }) => [
  state,
  endReason,
  connectionStatus,
  { isOnline, isBootstrapped, hasServerData },
];

/** The names of the waits that have resolved. */
function trackWaits(store) {
  const resolved: string[] = [];
  for (const name of ["LocalData", "Bootstrap", "ServerData", "InitialPull", "Sync"]) {
    store[`waitFor${name}`]().then(
      () => resolved.push(name),
      () => {},
    );
  }
  return resolved;
}

describe("state", () => {
  test("properties and waits follow a first start, from offline to ended", async () => {
    const { store, reconnect } = openTab({ isUp: false });
    const nothing = { isOnline: false, isBootstrapped: false, hasServerData: false };
    expect(stateOf(store)).toEqual(["initializing", null, "connecting", nothing]);
    void store.mutate.add({});
    const resolved = trackWaits(store);
    await settle();
    expect(stateOf(store)).toEqual(["ready", null, "disconnected", nothing]);
    expect(resolved).toEqual(["LocalData"]);

    await reconnect();
    await settle();
    const all = { isOnline: true, isBootstrapped: true, hasServerData: true };
    expect(stateOf(store)).toEqual(["ready", null, "connected", all]);
    expect(resolved).toHaveLength(5);
    expect(store.isEnded()).toBe(false);

    store.dispose();
    expect(stateOf(store)).toEqual(["ended", "application", "disconnected", { ...all, isOnline: false }]);
    expect(store.isEnded()).toBe(true);
  });

  test("stored data bootstraps a client that has not heard from the server", async () => {
    const first = await connectTab();
    first.store.dispose();
    const { store } = openTab({ storage: first.storage, isUp: false });
    const resolved = trackWaits(store);
    await settle();
    expect(resolved).toEqual(["LocalData", "Bootstrap", "Sync"]);
    expect([store.isBootstrapped, store.hasServerData]).toEqual([true, false]);
  });

  test("waitForInitialPull resolves with the rows of sync in the replica", async () => {
    await elsewhere((mutate) => mutate.putPlain({ ids: ["a", "b"] }));
    const store = createClient<typeof app>({ url: workerd.url, store: storeId, schema });
    await store.waitForInitialPull();
    expect(await store.query((ctx) => ctx.table("plain").query().count())).toBe(2);
    store.dispose();
  });

  test("listeners hear each change until they are removed", async () => {
    const { store, network, reconnect } = openTab();
    const heard = { status: [], online: [], pending: [] } as Record<string, unknown[]>;
    const removers = [
      store.subscribeToConnectionStatus((status) => heard.status!.push(status)),
      store.onOnlineChanged((isOnline) => heard.online!.push(isOnline)),
      store.onPendingMutationsChanged((pending) => heard.pending!.push(pending.map(({ name }) => name))),
    ];
    await store.waitForServerData();
    network.cut();
    await store.mutate.add({});
    await reconnect();
    for (const remove of removers) remove();
    network.cut();
    await store.mutate.add({});
    expect(heard).toEqual({
      status: ["connected", "disconnected", "connecting", "connected"],
      online: [true, false, true],
      pending: [["add"], []],
    });
  });

  test("a kick ends the client, with its reason", async () => {
    const { store, clock } = await connectTab(signedInAs("ann"));
    const [onKicked, onAuthFailed, onDisposed] = [vi.fn(), vi.fn(), vi.fn()];
    store.onKicked(onKicked);
    store.onAuthFailed(onAuthFailed);
    store.onDisposed(onDisposed);
    await fetch(`${workerd.url}/kick/${storeId}/ann`);
    await expect.poll(() => store.endReason).toBe("kicked");
    store.dispose();
    expect([onKicked.mock.calls, onAuthFailed.mock.calls]).toEqual([[["Goodbye."]], []]);
    expect(onDisposed).toHaveBeenCalledOnce();
    expect([store.endReason, clock.timers.size]).toEqual(["kicked", 0]);
  });

  test("ordinals count a store's clients, and stay with a client", async () => {
    const [a, b] = [openTab(), openTab()];
    const ordinals = await Promise.all([a.store.getClientOrdinal(), a.store.getClientOrdinal()]);
    expect([...ordinals, await b.store.getClientOrdinal()]).toEqual([0, 0, 1]);
    expect(await openTab({ store: `${storeId}-other` }).store.getClientOrdinal()).toBe(0);
    b.network.cut();
    expect(await b.store.getClientOrdinal()).toBe(1);
  });

  test("makeUniqueId is unique and sortable offline", async () => {
    const make = ({ store }) => Promise.all(Array.from({ length: 100 }, () => store.makeUniqueId()));
    const [first, second] = [await make(openTab({ isUp: false })), await make(openTab({ isUp: false }))];
    expect(first.toSorted((a, b) => (a < b ? -1 : 1))).toEqual(first);
    expect(new Set([...first, ...second]).size).toBe(200);
  });

  test("getDiagnostics counts the bytes of table name, id and value", async () => {
    await elsewhere((mutate) => mutate.putItems({ items: [{ id: "é", group: "g" }] }));
    expect(await openTab().store.getDiagnostics()).toEqual({
      liveDataSize: Buffer.byteLength('itemsé{"group":"g"}'),
      maxLiveDataSize: 5e9,
      unit: "logical_size_units",
    });
  });

  test.each([
    [{ url: "example.com" }, "url must be"],
    [{ store: "" }, "store is"],
    [{ store: "x".repeat(257) }, "storeIdBytes"],
    [{ schema: undefined }, "schema"],
    [{ auth: { token: () => "ann" } }, "userId"],
  ])("bad options are refused at once (%#)", (options, message) => {
    expect(() => openTab(options as never)).toThrow(message);
  });

  test("a throwing callback harms no other", async () => {
    const { store, errors } = openTab();
    const boom = () => {
      throw new Error("boom");
    };
    store.subscribe(api.notes, { color: "red" }, boom);
    store.subscribe((ctx) => ctx.table("notes").list(), boom);
    store.subscribeToTable("notes", () => Promise.reject(new Error("boom")));
    store.subscribeToConnectionStatus(boom);
    store.onPendingMutationsChanged(boom);
    store.onDisposed(boom);
    const shown = showNotes(store);
    const onDisposed = vi.fn();
    store.onDisposed(onDisposed);
    await store.pullOrThrow();
    const { confirmed } = await store.mutate.put({ id: "a", color: "red", rank: 1 });
    expect((await confirmed).status).toBe("accepted");
    store.dispose();
    expect(shown().at(-1)).toBe("a");
    expect(onDisposed).toHaveBeenCalledOnce();
    expect(new Set(errors.map((error) => JSON.stringify(error)))).toEqual(
      new Set(['{"kind":"callback","message":"boom"}']),
    );
  });

  test.each(["loading", "offline", "pushing"])(
    "dispose while %s leaves no timer, socket or hanging promise",
    async (phase) => {
      const { store, clock, network } = openTab({ isUp: phase !== "offline", notifyIntervalMs: 16 });
      const control = store.subscribe(api.counters, {}, () => {});
      if (phase === "pushing") await store.waitForServerData();
      network.isDeaf = true;
      const promises = Promise.allSettled([
        store.mutate.add({}).then(({ confirmed }) => confirmed),
        store.query(api.noteCount),
        store.waitForSync(),
        store.pullOrThrow(),
        store.getClientOrdinal(),
        store.getDiagnostics(),
        store.pull(),
        control.refresh(),
      ]);
      if (phase !== "loading") await settle();
      store.dispose();
      const results = (await promises).map((each) => ("value" in each ? each.value : each.reason.code));
      expect(results.slice(0, 7)).toEqual([
        { status: "unknown" },
        ...Array(5).fill("client_ended"),
        undefined,
      ]);
      await settle();
      expect([clock.timers.size, network.open.size]).toEqual([0, 0]);
      await expect(store.mutate.add({})).rejects.toMatchObject({ code: "client_ended" });
    },
  );
});
