import { randomBytes, randomUUID } from "node:crypto";
import { request } from "node:http";
import { getFileUrl, uploadFile } from "tidewire/client";
import { expect, onTestFinished, test } from "vitest";
import { MAX_BYTES } from "./app.ts";
import { ADMIN_TOKEN, expectCode, openStore, server, text } from "./setup.ts";

/** An upload whose body the test sends piece by piece. */
function startUpload(route, size) {
  const headers = { Authorization: "Bearer ada", "Content-Type": "text/plain", "Content-Length": size };
  const upload = request(route, { method: "POST", headers });
  const status = new Promise((resolve) =>
    upload.on("response", (answer) => resolve(answer.resume().statusCode)),
  );
  upload.on("error", () => {});
  onTestFinished(() => void upload.destroy());
  return { upload, status };
}

test("a file of the largest size comes back whole, after a restart too, and an empty one does", async () => {
  const { share } = openStore("a/b ü?");
  const bytes = randomBytes(MAX_BYTES);
  const large = await share(new Blob([bytes], { type: "image/png" }));
  const empty = await share(text(""));
  await server.restart();
  const response = await fetch(large.url);
  expect(response.headers.get("Content-Type")).toBe("image/png");
  expect(bytes.equals(await response.bytes())).toBe(true);
  expect(await (await fetch(empty.url)).text()).toBe("");
});

test("A1 both hooks, canUpload and the limits refuse an upload, and nothing is stored", async () => {
  const { as, ada, route, objects } = openStore();
  const post = (token, init = {}) =>
    fetch(route, {
      method: "POST",
      body: text(),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      ...init,
    });
  expect((await post(null)).status).toBe(401);
  expect((await post("stale")).status).toBe(401);
  expect((await post("outsider")).status).toBe(403);
  expect((await post("ada", { method: "PUT" })).status).toBe(405);
  const unsized = await post("ada", { body: text().stream(), duplex: "half" });
  expect(await unsized.text()).toContain("Content-Length");
  await expectCode(uploadFile(as("guest"), text()), "forbidden");
  await expectCode(uploadFile(as("guest"), text("x".repeat(MAX_BYTES))), "forbidden");
  await expect(uploadFile(ada, text("x", "application/zip"))).rejects.toThrow(/application\/zip.*image\/\*/);
  await expectCode(uploadFile(ada, text("x", "image/png, text/html")), "invalid_argument");
  await expect(uploadFile(ada, text("x".repeat(MAX_BYTES + 1)))).rejects.toMatchObject({
    code: "limit_exceeded",
    data: { limit: "files.maxBytes", maximum: MAX_BYTES },
  });
  expect(await objects()).toEqual([]);
  const allowed = await uploadFile(as("guest"), text("abc", "TEXT/plain; charset=utf-8"));
  expect(allowed).toMatchObject({ type: "text/plain", size: 3 });
});

test("a refused token is renewed once, an abort is the caller's, and an ended client says so", async () => {
  const { as, ada } = openStore();
  const renewing = as("ada", ({ refresh }) => (refresh ? "ada" : "stale"));
  expect(await uploadFile(renewing, text())).toMatchObject({ size: 10 });
  await expect(uploadFile(ada, text(), { signal: AbortSignal.abort() })).rejects.toThrow(/aborted/);
  ada.dispose();
  await expectCode(uploadFile(ada, text()), "client_ended");
});

test("ranges, HEAD, revalidation and CORS", async () => {
  const { url } = await openStore().share();
  async function get(headers, method = "GET") {
    const response = await fetch(url, { headers, method });
    return [response.status, response.headers.get("Content-Range"), await response.text()];
  }
  const whole = [200, null, "0123456789"];
  expect(await get({ Range: "bytes=2-4" })).toEqual([206, "bytes 2-4/10", "234"]);
  expect(await get({ Range: "bytes=0-0" })).toEqual([206, "bytes 0-0/10", "0"]);
  expect(await get({ Range: "bytes=7-" })).toEqual([206, "bytes 7-9/10", "789"]);
  expect(await get({ Range: "bytes=8-99" })).toEqual([206, "bytes 8-9/10", "89"]);
  expect(await get({ Range: "bytes=-2" })).toEqual([206, "bytes 8-9/10", "89"]);
  expect(await get({ Range: "bytes=-99" })).toEqual([206, "bytes 0-9/10", "0123456789"]);
  for (const Range of ["bytes=10-", "bytes=-0"])
    expect(await get({ Range })).toEqual([416, "bytes */10", ""]);
  for (const Range of ["bytes=4-2", "bytes=0-1,4-5", "rows=1-2"]) expect(await get({ Range })).toEqual(whole);
  expect(await get({ Range: "bytes=2-4", "If-Range": '"other"' })).toEqual(whole);

  const { headers } = await fetch(url, { method: "HEAD", headers: { Origin: "https://app.example" } });
  expect(headers.get("Content-Length")).toBe("10");
  expect(headers.get("Access-Control-Allow-Origin")).toBe("https://app.example");
  expect(headers.get("Cache-Control")).toBe("private, no-store, no-transform");
  expect(await get({ "If-None-Match": headers.get("ETag") })).toEqual([304, null, ""]);
  expect((await get({ Origin: "https://elsewhere.example" }))[0]).toBe(403);
});

test("deleting removes the object and ends its URLs", async () => {
  const { ada, share, objects } = openStore();
  const [doomed, kept] = [await share(), await share()];
  await ada.mutate.remove({ id: doomed.id });
  await expect.poll(objects).toEqual([kept.id]);
  expect((await fetch(doomed.url)).status).toBe(404);
  expect((await fetch(kept.url)).status).toBe(200);
});

test("R8 URLs expire, and a hibernating store wakes to remove what was never attached", async () => {
  const { ada, storeId, route, objects } = openStore(`brief-${randomUUID()}`);
  const slow = startUpload(route, 4);
  slow.upload.write("ab");
  await ada.waitForServerData();
  const { id } = await uploadFile(ada, text());
  const { url, expiresAt } = await getFileUrl(ada, id);
  expect(expiresAt.getTime() - Date.now()).toBeLessThanOrEqual(2000);
  await server.evict(storeId);
  await expect.poll(objects).toEqual([]);
  await expect.poll(async () => (await fetch(url)).status).toBe(403);
  const warnings = () =>
    server.logs.filter(({ message }) => message.includes(id)).map(({ message }) => JSON.parse(message));
  await expect.poll(warnings).toMatchObject([
    {
      level: "warn",
      event: "upload_expired",
      storeId,
      message: expect.stringMatching(/ctx\.files\.attach.*unattachedLifetimeMs/),
    },
  ]);

  // An upload that outlasts its record must not leave an object that nothing knows of.
  slow.upload.end("cd");
  expect(await slow.status).toBe(504);
  expect(await objects()).toEqual([]);
});

test("an upload that is cut off leaves no object", async () => {
  const { route, objects, share } = openStore();
  const { upload } = startUpload(route, 1_000_000);
  upload.write("x".repeat(100_000));
  const first = await share();
  upload.destroy();
  const second = await share();
  expect((await objects()).sort()).toEqual([first.id, second.id].sort());
});

test("a missing binding gets the lines to add", async () => {
  await expect(uploadFile(openStore("unbound").ada, text())).rejects.toThrow(
    '[[r2_buckets]]\nbinding = "FILES"',
  );
});

test("deleting a store removes its files, and not those of a store whose id starts the same", async () => {
  const doomed = openStore();
  const kept = openStore(`${doomed.storeId}/more`);
  const [{ url }, { id }] = [await doomed.share(), await kept.share()];
  await uploadFile(doomed.ada, text());
  const headers = { Authorization: `Bearer ${ADMIN_TOKEN}` };
  const deletion = await fetch(`${server.url}/tidewire/admin/stores/${doomed.storeId}/delete`, {
    method: "POST",
    headers,
  });
  expect(await deletion.json()).toEqual({ value: null });
  expect([await doomed.objects(), await kept.objects()]).toEqual([[], [id]]);
  expect((await fetch(url)).status).toBe(404);
});
