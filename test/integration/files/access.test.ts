import { randomBytes, randomUUID } from "node:crypto";
import { globSync, readFileSync } from "node:fs";
import { getFileUrl, uploadFile } from "tidewire/client";
import { expect, test } from "vitest";
import { ADMIN_TOKEN, askWorker, expectCode, openStore, outcomeOf, server, statusOf, text } from "./setup.ts";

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
