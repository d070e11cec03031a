import { expect, test } from "vitest";
import { add, goOnline, link, openPage, outsider, reload, startClient } from "./harness.ts";

const outputOf = (page) => async () => (await page.locator("output").innerText()).trim();

export function hookTests() {
  test("StrictMode: mount, unmount, mount makes one socket and one subscription, and updates arrive", async () => {
    const page = await openPage();
    const sockets: string[][] = [];
    page.on("websocket", (socket) => {
      const frames: string[] = [];
      sockets.push(frames);
      socket.on("framesent", ({ payload }) => frames.push(String(payload)));
    });
    const sent = (field: string) =>
      sockets.flat().flatMap((text) => (text === "ping" ? [] : (JSON.parse(text)[field] ?? [])));
    const shown = outputOf(page);
    await startClient(page);
    await page.evaluate(() => tab.store.waitForServerData().then(() => tab.show(true)));
    await expect.poll(shown).toBe("connected live [] 0 missing");
    await outsider.mutate.put({ id: "a", color: "red", rank: 1 });
    await expect.poll(shown).toBe("connected live [a] 1");
    expect(sockets).toHaveLength(1);
    expect(sent("subscribe").map(({ path }) => path)).toEqual([".sync", "notes", "requiredNote"]);
    expect(sent("unsubscribe")).toEqual([]);

    await page.evaluate(() => tab.show(false));
    await expect.poll(() => sent("unsubscribe")).toHaveLength(2);
    await page.evaluate(() => tab.show(true));
    await outsider.mutate.put({ id: "c", color: "red", rank: 3 });
    await expect.poll(shown).toBe("connected live [c,a] 2");
  });

  test("the hooks follow writes, arguments, skip, the connection and a reload", async () => {
    await outsider.mutate.put({ id: "a", color: "red", rank: 1 });
    const page = await startClient(await openPage());
    const shown = outputOf(page);
    await page.evaluate(() => tab.show(true));
    await expect.poll(shown).toBe("connected live [a] 1");
    link.refuse();
    await page.getByText("write").click();
    await expect.poll(shown).toBe("disconnected cached [b,a] 2");
    await add(page, "stored after the write");
    await reload(page);
    await page.evaluate(() => tab.show(true));
    await expect.poll(shown).toBe("disconnected cached [b,a] 2");
    await page.getByText("blue").click();
    await expect.poll(shown).toBe("disconnected loading [] 0");
    await goOnline(page);
    await expect.poll(shown).toBe("connected live [] 0");
    await page.getByText("skip").click();
    await expect.poll(shown).toBe("connected loading [] 0");
  });
}
