import { expect, onTestFinished, test } from "vitest";
import { correct } from "../integration/handlers/app.ts";
import { describeInBrowser, launchBrowser } from "../support/browser.ts";
import { bundle } from "../support/bundle.ts";
import { startWorkerd } from "../support/workerd.ts";

// Each client stops hearing from the server before its write, so what it shows is the optimistic run's alone.
const PAGE = `
  import { createApi } from "tidewire";
  import { createClient } from "tidewire/client";
  import { checks, optimistic, schema } from "./test/integration/handlers/app.ts";

  window.afterLocalRun = async (path, name) => {
    let isCut = false;
    class CuttableSocket extends WebSocket {
      send(text) {
        if (!isCut) super.send(text);
      }
    }
    const store = createClient({ url: location.origin, store: path + name, schema, optimistic, WebSocket: CuttableSocket });
    await (await store.mutate.openAccounts()).confirmed;
    await new Promise((resolve) => store.subscribe(createApi().accounts, {}, resolve));
    isCut = true;
    const read = (ctx) => (path === "closure" && checks[name][1](ctx), ctx.table("accounts").list());
    if (path !== "closure") await store.mutate[path]({ name });
    const shown = await store.query(read).then((rows) => rows.map((row) => row.balance), (error) => error.code);
    store.dispose();
    return shown;
  };
`;

describeInBrowser("a forgotten await in the browser", () => {
  test("shows none of a mutation's writes and fails a closure, while correct programs show theirs", async () => {
    const [workerd, browser, script] = await Promise.all([
      startWorkerd({ entry: "test/integration/handlers/worker.ts" }),
      launchBrowser(),
      bundle({ source: PAGE }, { format: "iife" }),
    ]);
    onTestFinished(async () => void (await Promise.all([browser.close(), workerd.stop()])));
    const page = await browser.newPage();
    await page.goto(workerd.url);
    await page.addScriptTag({ content: script.code });
    const shownAfter = (path, name) => page.evaluate(`afterLocalRun("${path}", "${name}")`);

    const slips = ["afterARead", "withoutARead", "badRead", "badWrite", "helper", "slowHelper", "forEach"];
    for (const name of slips) expect(await shownAfter("slip", name), name).toEqual([100, 100]);
    for (const name of Object.keys(correct))
      expect(await shownAfter("correct", name), name).toEqual([100, 600]);
    expect(await shownAfter("closure", "afterARead")).toBe("not_member");
  });
});
