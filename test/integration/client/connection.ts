import { describe, expect, test, vi } from "vitest";
import { api } from "./app.ts";
import { connectTab, counterOnServer, elsewhere, openTab, settle, showNotes } from "./harness.ts";

describe("the connection", () => {
  test("retries back off with jitter up to 15 s, and start over after a good connection", async () => {
    const { store, clock, network, reconnect } = openTab({ isUp: false });
    await settle();
    const nextDelay = (before = network.attempts) => clock.advance(60_000, () => network.attempts > before);
    const shares: number[] = [];
    for (let failures = 0; failures < 10; failures++)
      shares.push((await nextDelay()) / Math.min(15_000, 200 * 2 ** failures));
    expect(shares.filter((share) => share < 0.5 || share > 1)).toEqual([]);
    expect(new Set(shares).size).toBeGreaterThan(1);
    await reconnect();
    expect(store.isOnline).toBe(true);
    network.cut();
    expect(await nextDelay()).toBeLessThanOrEqual(200);
  });

  test("a url that has never worked is reported once, and an outage is not", async () => {
    async function reportsWhileDown({ store, clock, network }) {
      const reports: unknown[] = [];
      store.onBackgroundError((error) => reports.push(error));
      await settle();
      await clock.advance(120_000, () => network.attempts > 7);
      return reports;
    }
    expect(await reportsWhileDown(openTab({ isUp: false }))).toEqual([
      { kind: "connection", message: expect.stringMatching(/^Could not reach ws:.*Check that url/) },
    ]);
    const tab = await connectTab();
    tab.network.cut();
    expect(await reportsWhileDown(tab)).toEqual([]);
    expect(tab.network.attempts).toBeGreaterThan(7);
  });

  test("heartbeats keep an idle link, and notice a dead one within 20 s", async () => {
    const { store, clock, network } = await connectTab();
    for (let beats = 1; beats <= 3; beats++) {
      await clock.advance(10_000);
      await expect.poll(() => network.received.filter((text) => text === "pong").length).toBe(beats);
    }
    expect([store.isOnline, network.attempts]).toEqual([true, 1]);
    network.isDeaf = true;
    expect(await clock.advance(60_000, () => !store.isOnline)).toBe(20_000);
  });

  test("R7 a view that changes while its digest is on offer resumes on the same socket", async () => {
    const { store, network } = await connectTab();
    const first = showNotes(store);
    await store.pullOrThrow();
    network.isDeaf = true;
    await elsewhere((mutate) => mutate.put({ id: "late", color: "red", rank: 1 }));
    first.stop();
    await settle();
    const shown = showNotes(store);
    await expect.poll(() => network.lostFrames.join()).toContain('"results"');

    network.isDeaf = false;
    for (const socket of network.open)
      for (const data of network.lostFrames) socket.dispatchEvent(new MessageEvent("message", { data }));
    await settle();
    expect([store.connectionStatus, shown().at(-1)]).toEqual(["connected", "late"]);
    expect(store.watch(api.notes, { color: "red" }).current().status).toBe("live");
  });

  test("R7 a reconnection brings what was missed, and no rows when nothing was", async () => {
    await elsewhere((mutate) => mutate.put({ id: "a", color: "red", rank: 1, title: "only once" }));
    const { store, network, reconnect } = openTab();
    const shown = showNotes(store);
    await store.pullOrThrow();
    network.cut();
    await reconnect();
    expect(network.received.filter((text) => text.includes("only once"))).toHaveLength(1);
    network.cut();
    await elsewhere((mutate) => mutate.put({ id: "b", color: "red", rank: 2 }));
    await reconnect();
    expect(shown()).toEqual(["a", "a b"]);
  });

  test("pullOrThrow rejects after 30 s, offline time included, and pull never does", async () => {
    const { store, clock } = openTab({ isUp: false });
    const onRejected = vi.fn();
    store.pullOrThrow().catch(onRejected);
    const pull = store.pull();
    await clock.advance(29_999);
    expect(onRejected).not.toHaveBeenCalled();
    await clock.advance(1);
    expect(onRejected.mock.calls).toMatchObject([[{ code: "timeout", retryable: true }]]);
    await expect(pull).resolves.toBeUndefined();
  });

  test("1,000 pulls may wait for a connection, and one more is refused", async () => {
    const { store, network, clock } = openTab({ isUp: false });
    const pulls = Promise.all(Array.from({ length: 1000 }, () => store.pullOrThrow()));
    await expect(store.pullOrThrow()).rejects.toMatchObject({ code: "limit_exceeded" });
    await settle();
    network.isUp = true;
    await clock.advance(200);
    await pulls;
    await store.pullOrThrow();
    expect(network.frames()).toHaveLength(2);
  });

  test("Deploy while away: an incompatible server asks for an upgrade, and the queue is kept", async () => {
    const old = openTab({ isUp: false });
    await old.store.mutate.add({});
    Object.assign(old.network, { isUp: true, subprotocol: "tidewire.v0" });
    await old.clock.advance(200);
    await expect.poll(() => old.errors).toMatchObject([{ kind: "upgrade_required" }]);
    expect(old.network.received.map((text) => JSON.parse(text).type)).toEqual(["closing"]);
    expect([old.store.state, old.store.getPendingCount()]).toEqual(["ready", 1]);
    old.store.dispose();

    await openTab({ storage: old.storage }).store.waitForSync();
    expect((await counterOnServer())?.value).toBe(1);
  });

  test("Deploy while away: a queued mutation that no longer exists is kept as failed, and blocks nothing", async () => {
    const { store, reconnect } = openTab({ isUp: false });
    await store.mutate["retired"]({ draft: "my work" });
    await store.mutate.add({});
    await reconnect();
    expect(await store.getFailedMutations()).toMatchObject([
      { mutation: { name: "retired", args: { draft: "my work" } }, error: { code: "unknown_function" } },
    ]);
    expect((await counterOnServer())?.value).toBe(1);
  });
});
