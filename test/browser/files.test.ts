import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { describeInBrowser, launchBrowser } from "../support/browser.ts";
import { bundle } from "../support/bundle.ts";
import { startWorkerd } from "../support/workerd.ts";

const SCRIPT = `localStorage.setItem("ran", "yes")`;
const DOCUMENTS = {
  "text/html": `<!doctype html><script>${SCRIPT}</script>`,
  "image/svg+xml": `<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><script>${SCRIPT}</script></svg>`,
};

const PAGE_SOURCE = `
  import { createRoot } from "react-dom/client";
  import { createClient, getFileUrl, uploadFile } from "tidewire/client";
  import { StoreProvider, useFileUrl } from "tidewire/react";
  import { schema } from "./test/integration/files/app.ts";

  const store = createClient({ url: location.origin, store: location.hash.slice(1), schema, auth: { userId: "ada", token: () => "ada" } });
  function Picture({ id }) {
    const { url, error } = useFileUrl(id);
    return <img src={url} alt={error?.code} />;
  }
  Object.assign(window, {
    store,
    async publish(type, content) {
      const { id } = await uploadFile(store, new Blob([content], { type }));
      await (await store.mutate.share({ id, readers: ["ada"] })).confirmed;
      return { id, ...(await getFileUrl(store, id)) };
    },
    show: (id) => createRoot(document.body).render(<StoreProvider store={store}><Picture id={id} /></StoreProvider>),
  });`;

describeInBrowser("files in Chromium", () => {
  let server, browser, code;
  beforeAll(async () => {
    [server, browser, { code }] = await Promise.all([
      startWorkerd({ entry: "test/integration/files/worker.ts", files: true }),
      launchBrowser(),
      bundle({ source: PAGE_SOURCE }, { format: "iife", minify: true }),
    ]);
  });
  afterAll(() => Promise.all([browser.close(), server.stop()]));

  async function openPage(storeId) {
    const context = await browser.newContext();
    onTestFinished(() => context.close());
    const page = await context.newPage();
    await page.goto(`${server.url}/#${storeId}`);
    await page.addScriptTag({ content: code });
    const call = (name, ...args) => page.evaluate(`${name}(...${JSON.stringify(args)})`);
    return { context, page, call, hasRun: () => page.evaluate(() => localStorage.getItem("ran") !== null) };
  }

  test.each(Object.entries(DOCUMENTS))(
    "an uploaded %s cannot run on the app's origin",
    async (type, content) => {
      const { context, call, hasRun } = await openPage("documents");
      const { id, url } = await call("publish", type, content);
      const tab = await context.newPage();
      await expect(tab.goto(url)).rejects.toThrow("Download is starting");
      expect(await hasRun()).toBe(false);

      await tab.goto(`${server.url}/unguarded?key=documents/${id}`);
      await expect.poll(hasRun).toBe(true);
    },
  );

  test("an SVG that is shown in a tab after all has no origin, and does not run", async () => {
    const { context, call, hasRun } = await openPage("inline");
    const { url } = await call("publish", "image/svg+xml", DOCUMENTS["image/svg+xml"]);
    const tab = await context.newPage();
    await tab.goto(`${url}&inline`);
    expect(await tab.evaluate(() => window.origin)).toBe("null");
    expect(await hasRun()).toBe(false);
  });

  test("a text file shows its accents in a tab", async () => {
    const { page, call } = await openPage("text");
    await page.goto((await call("publish", "text/plain", "Café 🌊")).url);
    expect(await page.locator("body").textContent()).toBe("Café 🌊");
  });

  test("an uploaded script cannot be loaded as one", async () => {
    const { page, call, hasRun } = await openPage("scripts");
    const { id, url } = await call("publish", "text/javascript", SCRIPT);
    await expect(page.addScriptTag({ url })).rejects.toThrow("Failed to load script");
    expect(await hasRun()).toBe(false);

    await page.addScriptTag({ url: `/unguarded?key=scripts/${id}` });
    expect(await hasRun()).toBe(true);
  });

  test("useFileUrl shows an SVG in <img>, renews its URL, and drops it when access ends", async () => {
    const { context, page, call, hasRun } = await openPage("brief");
    const { id } = await call("publish", "image/svg+xml", DOCUMENTS["image/svg+xml"]);
    const image = () =>
      page.locator("img").evaluate(({ src, alt, naturalWidth }) => ({ src, alt, naturalWidth }));
    await context.setOffline(true);
    await call("show", id);
    await expect.poll(image).toMatchObject({ alt: "disconnected" });
    await context.setOffline(false);
    await expect.poll(image).toMatchObject({ naturalWidth: 7 });
    const { src } = await image();
    await expect.poll(async () => (await image()).src).not.toBe(src);
    await call("store.mutate.unshare", { id });
    await expect.poll(image).toMatchObject({ src: "", alt: "forbidden" });
    expect(await hasRun()).toBe(false);
  });
});
