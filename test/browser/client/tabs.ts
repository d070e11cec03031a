import { expect, test } from "vitest";
import { add, context, goOnline, link, logOnServer, openTab, pendingCount, reload } from "./harness.ts";

const labels = (name: string) => Array.from({ length: 20 }, (_, index) => `${name}${index}`);

export function tabTests() {
  test("Tabs: two offline tabs each add 1 twenty times, and each one's order holds", async () => {
    link.refuse();
    const [a, b] = [await openTab(), await openTab()];
    for (let index = 0; index < 20; index++) await Promise.all([add(a, `a${index}`), add(b, `b${index}`)]);
    await goOnline(a, b);
    const log = await logOnServer();
    expect(log).toHaveLength(40);
    for (const name of ["a", "b"])
      expect(log.filter((label) => label.startsWith(name))).toEqual(labels(name));
    for (const page of [a, b]) {
      const counter = await page.evaluate(async () => {
        await tab.store.pullOrThrow();
        return tab.store.query((ctx) => ctx.table("counters").get("n"));
      });
      expect(counter?.value).toBe(40);
    }
  });

  test("C2 Dead tab: a write made offline commits once, from the next tab", async () => {
    link.refuse();
    const dead = await openTab();
    await add(dead, "once");
    await dead.close();
    link.heal();
    const next = await openTab();
    await expect.poll(logOnServer).toEqual(["once"]);
    await expect.poll(() => pendingCount(next)).toBe(0);
  });

  test("D4 Dead tab: one that crashes in mid-push is drained by a tab that was already open", async () => {
    const [dead, survivor] = [await openTab(), await openTab()];
    await dead.evaluate(() => tab.store.waitForServerData());
    link.drop("toClient");
    await add(dead, "sent");
    await expect.poll(logOnServer).toEqual(["sent"]);
    await add(dead, "unsent");
    const session = await context.newCDPSession(dead);
    const crashed = dead.waitForEvent("crash");
    session.send("Page.crash").catch(() => {});
    await crashed;
    link.cut();
    link.heal();
    await expect.poll(logOnServer).toEqual(["sent", "unsent"]);
    await goOnline(survivor);
    link.refuse();
    await reload(survivor);
    expect(await pendingCount(survivor)).toBe(0);
  });

  test("signOut ends the user's clients in every tab, and erases their data", async () => {
    link.refuse();
    const [a, b] = [await openTab("ann"), await openTab("ann")];
    await add(b, "private");
    expect(await a.evaluate(() => tab.store.signOut().catch(({ code }) => code))).toBe("conflict");
    await a.evaluate(() => tab.store.signOut({ discardPending: true }));
    await expect.poll(() => b.evaluate(() => tab.store.endReason)).toBe("application");
    const countEntries = () =>
      a.evaluate(async () => {
        const result = (request: IDBRequest) =>
          new Promise<any>((resolve) => request.addEventListener("success", () => resolve(request.result)));
        const [first] = await indexedDB.databases();
        const database: IDBDatabase = await result(indexedDB.open(first!.name!));
        return result(database.transaction("entries").objectStore("entries").count());
      });
    await expect.poll(countEntries).toBe(0);
  });
}
