import { randomBytes, randomUUID } from "node:crypto";
import { globSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { createClient, getFileUrl, uploadFile } from "tidewire/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startWorkerd, type Workerd } from "../../support/workerd.ts";
import { filesApp, MAX_BYTES, schema } from "./app.ts";

const ADMIN_TOKEN = "a-token-for-the-tests-of-files-only";
let server: Workerd;
beforeAll(async () => {
  server = await startWorkerd({
    entry: "test/integration/files/worker.ts",
    files: true,
    vars: { ADMIN_TOKEN },
  });
});
afterAll(() => server.stop());

const text = (content = "0123456789", type = "text/plain") => new Blob([content], { type });
const expectCode = (call, code) => expect(call).rejects.toMatchObject({ code });
const statusOf = async (url, init = {}) => (await fetch(url, init)).status;
const outcomeOf = async (mutating) => (await mutating).confirmed;
const askWorker = async (route, query) =>
  (await fetch(`${server.url}/${route}?${new URLSearchParams(query).toString()}`)).json();

/** The statuses of each way to ask for a file. */
async function statusesOf(url, etag) {
  const ways = [
    {},
    { method: "HEAD" },
    { headers: { Range: "bytes=0-1" } },
    { headers: { Range: "bytes=99-" } },
    { headers: { "If-None-Match": etag } },
  ];
  return Promise.all(ways.map((init) => statusOf(url, init)));
}

function openStore(storeId: string = randomUUID()) {
  function as(userId, token = (_) => userId) {
    const options = { url: server.url, store: storeId, schema, auth: userId ? { userId, token } : undefined };
    const client = createClient<ReturnType<typeof filesApp>>(options);
    onTestFinished(() => client.dispose());
    client.onFailedMutation(() => {});
    return client;
  }
  const ada = as("ada");
  async function share(blob = text(), readers = ["ada"]) {
    const { id } = await uploadFile(ada, blob);
    expect((await (await ada.mutate.share({ id, readers })).confirmed).status).toBe("accepted");
    return { id, ...(await getFileUrl(ada, id)) };
  }
  const route = `${server.url}/stores/${encodeURIComponent(storeId)}/files`;
  const query = new URLSearchParams({ store: encodeURIComponent(storeId) });
  const objects = async () => (await fetch(`${server.url}/objects?${query.toString()}`)).json();
  return { storeId, as, ada, share, route, objects };
}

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

test("a URL is signed only for whom canRead allows, and opens only its own file", async () => {
  const { as, ada, share, storeId } = openStore();
  const [shared, other] = [await share(text(), ["ada", "bob"]), await share()];
  const bob = as("bob");
  const bobs = await getFileUrl(bob, shared.id);
  expect(await (await fetch(bobs.url)).text()).toBe("0123456789");
  await expectCode(getFileUrl(bob, other.id), "forbidden");
  await expectCode(getFileUrl(bob, "../other"), "not_found");
  for (const altered of [
    shared.url.replace(shared.id, other.id),
    shared.url.replace(storeId, "another-store"),
    shared.url.replace(/expires=\d/, "expires=9"),
    shared.url.replace(/viewer=\w+/, /viewer=\w+/.exec(bobs.url)![0]),
    shared.url.replace(/&viewer=\w+/, ""),
    shared.url.replace(/signature=./, "signature=x"),
    shared.url.replace(/&signature.*/, ""),
  ]) {
    expect((await fetch(altered)).status, altered).toBe(404);
  }
  expect((await fetch(shared.url.replace(/\?.*/, ""))).status).toBe(403);
  await (
    await ada.mutate.unshare({ id: shared.id })
  ).confirmed;
  await expectCode(getFileUrl(bob, shared.id), "forbidden");
});

test("a URL stops working, however it is asked for, once canRead refuses its viewer", async () => {
  const { as, ada, share, storeId } = openStore();
  const { id, url: adas } = await share(text(), ["ada", "bob"]);
  const { url } = await getFileUrl(as("bob"), id);
  const etag = (await fetch(url)).headers.get("ETag");
  await server.evict(storeId);
  expect(await statusesOf(url, etag)).toEqual([200, 200, 206, 416, 304]);
  await outcomeOf(ada.mutate.setReaders({ id, readers: ["ada"] }));
  expect(await statusesOf(url, etag)).toEqual([403, 403, 403, 403, 403]);
  expect(await statusOf(adas)).toBe(200);

  await outcomeOf(ada.mutate.setReaders({ id, readers: [] }));
  await expectCode(getFileUrl(ada, id), "embargoed");
  const refusal = await fetch(url);
  expect(refusal.status).toBe(403);
  expect(await refusal.text()).not.toContain("merger");
});

test.each([
  ["no", 403],
  ["throw", 503],
])("A1 a URL stops working once authorize answers its viewer with %s", async (verdict, status) => {
  const { as, share } = openStore();
  const user = randomUUID();
  const { id, url: adas } = await share(text(), ["ada", user]);
  const member = as(user);
  const attached = await getFileUrl(member, id);
  const unattached = await getFileUrl(member, (await uploadFile(member, text())).id);
  const etag = (await fetch(attached.url)).headers.get("ETag");
  expect([await statusOf(attached.url), await statusOf(unattached.url)]).toEqual([200, 200]);
  await askWorker("verdict", { user, verdict });
  expect(await statusesOf(attached.url, etag)).toEqual(Array(5).fill(status));
  expect([await statusOf(unattached.url), await statusOf(adas)]).toEqual([status, 200]);
});

test("a download is checked with its viewer's claims, which are not in the URL", async () => {
  const { as, ada, share } = openStore();
  const { id } = await share(text(), ["ada", "sales", "legal"]);
  const sales = await getFileUrl(
    as("robert", () => "robert@sales"),
    id,
  );
  const legal = await getFileUrl(
    as("robert", () => "robert@legal"),
    id,
  );
  expect(new URL(sales.url).search).toMatch(/^\?expires=\d+&viewer=[\da-f]{32}&signature=[\da-f]{64}$/);
  await outcomeOf(ada.mutate.setReaders({ id, readers: ["sales"] }));
  expect([await statusOf(sales.url), await statusOf(legal.url)]).toEqual([200, 403]);
});

test("the URL of one's own upload answers to canRead once it is attached", async () => {
  const { ada } = openStore();
  const { id } = await uploadFile(ada, text());
  const { url } = await getFileUrl(ada, id);
  expect(await statusOf(url)).toBe(200);
  await outcomeOf(ada.mutate.share({ id, readers: ["bob"] }));
  expect(await statusOf(url)).toBe(403);
});

test("a deleted file is refused while its object is still in the bucket", async () => {
  const { ada, share, objects } = openStore(`stuck-${randomUUID()}`);
  const { id, url } = await share();
  await outcomeOf(ada.mutate.remove({ id }));
  expect(await statusOf(url)).toBe(404);
  expect(await objects()).toEqual([id]);
});

test("a made-up URL wakes no store, and no URL creates one", async () => {
  const { share, storeId } = openStore();
  const { id, url } = await share();
  const absent = randomUUID();
  const elsewhere = url.replace(storeId, absent);
  await askWorker("copy", { store: storeId, id, to: absent });
  expect(await statusOf(elsewhere.replace(/signature=./, "signature=x"))).toBe(404);
  expect(await askWorker("wakings", { store: absent })).toBe(0);

  expect(await statusOf(elsewhere)).toBe(404);
  expect(await askWorker("wakings", { store: absent })).toBe(1);
  const admin = { method: "POST", headers: { Authorization: `Bearer ${ADMIN_TOKEN}` } };
  expect(await statusOf(`${server.url}/tidewire/admin/stores/${absent}/tables`, admin)).toBe(404);
});

test("a burst of URLs and downloads by one viewer is not refused for rate", async () => {
  const { ada, share } = openStore();
  const { id } = await share();
  const signed = await Promise.all(Array.from({ length: 300 }, () => getFileUrl(ada, id)));
  expect(new Set(await Promise.all(signed.map(({ url }) => statusOf(url))))).toEqual(new Set([200]));
});

/** A store that takes anonymous uploads, with two such clients and its routes over plain HTTP. */
function openToAll() {
  const { as, ada, storeId, route } = openStore(`open-${randomUUID()}`);
  const post = async (url, init = {}) => (await fetch(url, { method: "POST", ...init })).json();
  const shareOverHttp = (args) =>
    post(route.replace(/files$/, "call/share"), {
      body: JSON.stringify(args),
      headers: { "Content-Type": "application/json" },
    });
  return { ada, one: as(null), other: as(null), storeId, route, post, shareOverHttp };
}

const NOT_FOUND = { error: { code: "not_found" } };

test("A3 an anonymous client's upload is read and attached by that client alone", async () => {
  const { ada, one, other, route, post, shareOverHttp } = openToAll();
  const { id } = await uploadFile(one, text());
  const args = { id, readers: ["anonymous"] };
  const { url } = await getFileUrl(one, id);
  expect(await statusOf(url)).toBe(200);
  for (const stranger of [other, ada]) {
    await expectCode(getFileUrl(stranger, id), "not_found");
    expect(await outcomeOf(stranger.mutate.share(args))).toMatchObject(NOT_FOUND);
    await expectCode(stranger.action.shareFromAction(args), "not_found");
  }
  expect(await post(`${route}/${id}/url`)).toMatchObject(NOT_FOUND);
  expect(await shareOverHttp(args)).toMatchObject(NOT_FOUND);

  expect(await outcomeOf(one.mutate.share(args))).toMatchObject({ status: "accepted" });
  expect([await statusOf(url), await statusOf((await getFileUrl(other, id)).url)]).toEqual([200, 200]);
  const second = await uploadFile(one, text());
  expect(await one.action.shareFromAction({ ...args, id: second.id })).toEqual(second);
});

test("the app's own code attaches an anonymous client's upload", async () => {
  const { one, storeId } = openToAll();
  const file = await uploadFile(one, text());
  expect(await askWorker("share-as-app", { store: storeId, id: file.id })).toEqual(file);
});

test("an upload with no principal and no client is attached anonymously, and until then read by nobody", async () => {
  const { ada, one, route, post, shareOverHttp } = openToAll();
  const upload = async () => (await post(route, { body: text() })).value.id;
  const [id, second, readers] = [await upload(), await upload(), ["anonymous"]];
  expect(await post(`${route}/${id}/url`)).toMatchObject(NOT_FOUND);
  await expectCode(getFileUrl(one, id), "not_found");
  expect(await outcomeOf(ada.mutate.share({ id, readers }))).toMatchObject(NOT_FOUND);
  expect(await shareOverHttp({ id, readers })).toMatchObject({ value: { id } });
  expect(await statusOf(server.url + (await post(`${route}/${id}/url`)).value.path)).toBe(200);
  expect(await outcomeOf(one.mutate.share({ id: second, readers }))).toMatchObject({ status: "accepted" });
});

test("a client's key passes CORS, must be well formed, and is not stored", async () => {
  const { route, post } = openToAll();
  const preflight = await fetch(route, { method: "OPTIONS", headers: { Origin: "https://app.example" } });
  expect(preflight.headers.get("Access-Control-Allow-Headers")).toContain("Tidewire-Client-Key");
  const withKey = (key) => ({ body: text(), headers: { "Tidewire-Client-Key": key } });
  expect(await post(route, withKey("undefined"))).toMatchObject({ error: { code: "invalid_argument" } });

  const key = randomBytes(16).toString("hex");
  const { id } = (await post(route, withKey(key))).value;
  const { path } = (await post(`${route}/${id}/url`, withKey(key))).value;
  const disk = globSync(`${server.dataDirectory}/**/*.sqlite{,-wal}`).map((file) => readFileSync(file));
  expect(disk.some((bytes) => bytes.includes(id))).toBe(true);
  expect([path, ...disk].some((held) => held.includes(key))).toBe(false);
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
