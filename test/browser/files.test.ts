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
    if (url) window.handedOut.push(url);
    return <img src={url} alt={error?.code} />;
  }
  Object.assign(window, {
    store,
    handedOut: [],
    async publish(type, content) {
      const { id } = await uploadFile(store, new Blob([content], { type }));
      await (await store.mutate.share({ id, readers: ["ada"] })).confirmed;
      return { id, ...(await getFileUrl(store, id)) };
    },
    show(...ids) {
      window.root?.unmount();
      window.root = createRoot(document.body);
      root.render(<StoreProvider store={store}>{ids.map((id) => <Picture key={id} id={id} />)}</StoreProvider>);
    },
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

  const imagesOf = (page) => () =>
    page.evaluate(() =>
      Array.from(document.images, ({ src, alt, naturalWidth }) => ({ src, alt, naturalWidth })),
    );

  test("the browser's cache does not show an image after access to it has ended", async () => {
    const { context, page, call } = await openPage("cache");
    const { id, url } = await call("publish", "image/svg+xml", DOCUMENTS["image/svg+xml"]);
    async function loadsInNewTab() {
      const tab = await context.newPage();
      await tab.goto(server.url);
      return tab.evaluate(
        (src) =>
          Object.assign(new Image(), { src })
            .decode()
            .then(
              () => true,
              () => false,
            ),
        url,
      );
    }
    const fromCache = () =>
      page.evaluate((src) => fetch(src, { cache: "force-cache" }).then(({ status }) => status), url);
    expect([await loadsInNewTab(), await fromCache()]).toEqual([true, 200]);
    await page.evaluate(`store.mutate.unshare({ id: "${id}" }).then(({ confirmed }) => confirmed)`);
    expect([await loadsInNewTab(), await fromCache()]).toEqual([false, 403]);
  });

  test("after sign-out useFileUrl drops its URL, and gives no remembered one", async () => {
    const { page, call } = await openPage("sign-out");
    const { id } = await call("publish", "image/svg+xml", DOCUMENTS["image/svg+xml"]);
    await call("show", id);
    await expect.poll(imagesOf(page)).toMatchObject([{ naturalWidth: 7 }]);
    await call("store.signOut");
    await expect.poll(imagesOf(page)).toMatchObject([{ src: "", alt: "client_ended" }]);
    await page.evaluate("handedOut = []");
    await call("show", id);
    await expect.poll(imagesOf(page)).toMatchObject([{ src: "", alt: "client_ended" }]);
    expect(await page.evaluate("handedOut")).toEqual([]);
  });

  test("a page of 200 images shows them all", async () => {
    const { page, call } = await openPage("gallery");
    const ids = await page.evaluate<string[]>(`Promise.all(Array.from({ length: 200 }, async () =>
      (await publish("image/svg+xml", ${JSON.stringify(DOCUMENTS["image/svg+xml"])})).id))`);
    await call("show", ...ids);
    await expect
      .poll(imagesOf(page), { timeout: 40_000 })
      .toMatchObject(ids.map(() => ({ naturalWidth: 7 })));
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
