import { createClient } from "tidewire/client";
import { expect, onTestFinished, test } from "vitest";
import { schema, somePosts, type app } from "../../integration/backend/app.ts";
import { describeInBrowser, launchBrowser } from "../../support/browser.ts";
import { bundle } from "../../support/bundle.ts";
import { startWorkerd } from "../../support/workerd.ts";

const BROWSER = `
  import { StrictMode } from "react";
  import { hydrateRoot } from "react-dom/client";
  import { parseValue } from "tidewire";
  import { createClient } from "tidewire/client";
  import { Page } from "./test/browser/backend/page.tsx";
  import { schema } from "./test/integration/backend/app.ts";

  const token = () => new Promise((resolve) => (window.signIn = () => resolve("ann")));
  const store = createClient({ url: location.origin, store: "s", schema, auth: { userId: "ann", token } });
  const root = document.getElementById("root");
  hydrateRoot(root, <StrictMode><Page store={store} initialData={parseValue(root.dataset.initial)} /></StrictMode>);
`;

const WORKER = `
  import { renderToString } from "react-dom/server.edge";
  import { stringifyValue } from "tidewire";
  import { createStoreClass, getStore, routeStoreRequest } from "tidewire/server";
  import { Page } from "./test/browser/backend/page.tsx";
  import { app, events } from "./test/integration/backend/app.ts";

  export class Store extends createStoreClass(app) {}
  async function render(env) {
    const initialData = await getStore(app, env, "s").query(events.list);
    const html = renderToString(
      <div id="root" data-initial={stringifyValue(initialData)}><Page store={null} initialData={initialData} /></div>,
    );
    return new Response("<!doctype html>" + html, { headers: { "Content-Type": "text/html; charset=utf-8" } });
  }
  export default { fetch: async (request, env) => (await routeStoreRequest(app, request, env)) ?? render(env) };
`;

describeInBrowser("a server-rendered page under StrictMode", () => {
  test("paints first, hydrates, goes live, pages both ways and shares presence", async () => {
    const [workerd, browser, script] = await Promise.all([
      startWorkerd({ entry: { source: WORKER } }),
      launchBrowser(),
      bundle({ source: BROWSER }),
    ]);
    onTestFinished(async () => void (await Promise.all([browser.close(), workerd.stop()])));
    const bob = createClient<typeof app>({
      url: workerd.url,
      store: "s",
      schema,
      auth: { userId: "bob", token: () => "bob" },
    });
    onTestFinished(() => bob.dispose());
    const seen = { first: [] as unknown[], second: [] as unknown[] };
    const seats = ["first", "second"].map((room) =>
      bob.presence("cursor", room, (others) => (seen[room] = others.map(({ state }) => state.at))),
    );
    seats[0]!.set({ at: 1 });
    await bob.mutate.posts.write({ put: somePosts(30) });
    await (
      await bob.mutate.events.record({ name: '</div>"first"' })
    ).confirmed;

    const page = await browser.newPage();
    const problems: string[] = [];
    page.on("pageerror", ({ message }) => problems.push(message));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
    const shows = (id, text) => expect.poll(() => page.textContent(id)).toBe(text);
    await page.goto(workerd.url);
    await shows("#events", 'cached: </div>"first" true');
    await page.addScriptTag({ content: script.code, type: "module" });
    await page.waitForFunction("window.signIn");
    await shows("#events", 'cached: </div>"first" true');
    await page.evaluate("signIn()");
    await bob.mutate.events.record({ name: "second" });
    await shows("#events", 'live: </div>"first" true,second true');

    await shows("#posts", "0,1,2");
    expect(await page.isDisabled("text=Earlier")).toBe(true);
    await page.click("text=Later");
    await shows("#posts", "0,1,2,3,4,5");
    await page.click("text=Jump");
    await shows("#posts", "14,15,16");
    await page.click("text=Earlier");
    await bob.mutate.posts.write({ remove: ["open-015"] });
    await shows("#posts", "11,12,13,14,16");
    await shows("#skipped", "loading");

    await shows("#others", "bob");
    await expect.poll(() => seen).toEqual({ first: [7], second: [] });
    await page.click("text=Move");
    await shows("#others", "");
    await expect.poll(() => seen).toEqual({ first: [], second: [7] });
    expect(problems).toEqual([]);
  });
});
