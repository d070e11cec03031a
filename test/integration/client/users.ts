import { describe, expect, test } from "vitest";
import { api } from "./app.ts";
import { connectTab, counterIn, counterOnServer, observedStorage, openTab, settle } from "./harness.ts";
import { signedInAs, storeId } from "./harness.ts";

describe("users", () => {
  test("A3 Changing user: B neither sees A's cache nor sends A's queue, and A gets both back", async () => {
    const a = openTab(signedInAs("ann"));
    const { storage } = a;
    expect(await a.store.query(api.whoAmI)).toBe("ann");
    a.network.cut();
    await a.store.mutate.add({});
    a.store.dispose();

    const b = openTab({ storage, isUp: false, ...signedInAs("bob") });
    expect([await counterIn(b.store), b.store.getPendingCount()]).toEqual([null, 0]);
    expect(b.store.watch(api.whoAmI).current().status).toBe("loading");
    await b.reconnect();
    await b.clock.advance(2000);
    expect([await b.store.query(api.whoAmI), b.network.pushes()]).toEqual(["bob", []]);
    b.store.dispose();

    const again = openTab({ storage, isUp: false, ...signedInAs("ann") });
    expect(await again.store.query(api.whoAmI)).toBe("ann");
    await again.reconnect();
    expect((await counterOnServer())?.value).toBe(1);
  });

  test("servers and stores do not share a partition", async () => {
    const { store, storage } = openTab({ isUp: false });
    await store.mutate.add({});
    store.dispose();
    for (const options of [{ store: `${storeId}-other` }, { url: "http://127.0.0.1:1" }])
      expect(await openTab({ storage, isUp: false, ...options }).store.getPendingMutations()).toEqual([]);
  });

  test("signOut refuses while any tab has pending writes, unless told to discard them", async () => {
    const storage = observedStorage();
    const a = await connectTab({ storage, ...signedInAs("ann") });
    const b = openTab({ storage, isUp: false, ...signedInAs("ann") });
    const bob = await connectTab({ storage, ...signedInAs("bob") });
    await a.store.mutate.refused({ id: "private" });
    await a.store.waitForSync();
    await b.store.mutate.add({ label: "private" });
    await expect(a.store.signOut()).rejects.toMatchObject({ code: "conflict" });
    expect(a.store.state).toBe("ready");

    await a.store.signOut({ discardPending: true });
    expect([a, b, bob].map(({ store }) => store.endReason)).toEqual(["application", "application", null]);
    expect(await storage.contents()).not.toContain("private");
    expect([await a.store.getFailedMutations(), await b.store.getPendingMutations()]).toEqual([[], []]);
  });

  test("signOut works on a client that has already ended", async () => {
    const storage = observedStorage();
    const { store } = await connectTab({ storage });
    store.dispose();
    await store.signOut();
    expect(await storage.contents()).toBe("[]");
  });

  test("signOut on storage that never answers ends every tab, and says that it could not erase", async () => {
    const inner = observedStorage();
    const storage = {
      open: (name, events) => ({ ...inner.open(name, events), read: () => new Promise<never>(() => {}) }),
    };
    const tabs = [openTab({ storage, isUp: false }), openTab({ storage, isUp: false })];
    for (const { clock } of tabs) await clock.advance(5000);
    const result = tabs[0]!.store.signOut().catch(({ code }) => code);
    await tabs[0]!.clock.advance(5000);
    await settle();
    expect([await result, ...tabs.map(({ store }) => store.state)]).toEqual(["timeout", "ended", "ended"]);
  });
});
