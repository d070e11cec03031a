import { expect, onTestFinished, test } from "vitest";
import { NOTES } from "../fixtures/v1/app.ts";
import { readJson } from "../fixtures/v1/open.ts";
import { describeInBrowser, launchBrowser } from "../support/browser.ts";
import { bundle } from "../support/bundle.ts";

const source = `
  import { promisifyRequest } from "idb-keyval";
  import { createClient } from "tidewire/client";
  import { api, auth, schema } from "./test/fixtures/v1/app.ts";

  class Offline extends EventTarget { send() {} close() {} }

  globalThis.openDevice = async (text) => {
    const [{ database, version, objectStore }, ...entries] = JSON.parse(text);
    const opening = indexedDB.open(database, version);
    opening.onupgradeneeded = () => {
      const stored = opening.result.createObjectStore(objectStore);
      for (const [key, value] of entries) stored.put(value, key);
    };
    const db = await promisifyRequest(opening);
    db.close();
    const client = createClient({ url: "https://tidewire.test", store: "test", schema, auth, WebSocket: Offline });
    const cached = (ref) => new Promise((resolve) => client.subscribe(ref, {}, resolve));
    return {
      notes: await cached(api.byKey),
      titles: await cached(api.titles),
      pending: await client.getPendingMutations(),
      failed: (await client.getFailedMutations()).map(({ mutation, error }) => [mutation, error.code, error.data]),
    };
  };`;

describeInBrowser("a version 1 device database", () => {
  test("C2 gives its results, its queue and its failed mutations, offline", async () => {
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    await page.route("**", (route) => route.fulfill({ contentType: "text/html;charset=utf-8", body: "" }));
    await page.goto("http://127.0.0.1/");
    await page.addScriptTag({ content: (await bundle({ source }, { format: "iife" })).code });
    const text = JSON.stringify(readJson("device.json"));
    expect(await page.evaluate((fixture) => (globalThis as any).openDevice(fixture), text)).toMatchObject({
      notes: NOTES,
      titles: NOTES.map(({ title }) => title).toSorted(),
      pending: [{ args: { text: "unanswered" } }, { args: { text: "unsent" } }],
      failed: [[{ name: "refuse", args: { at: new Date(7) } }, "refused", { count: 1n }]],
    });
  });
});
