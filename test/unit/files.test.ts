import { createTestApp } from "tidewire/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { Waking } from "../../src/testing/waking.ts";
import { filesApp, functions } from "../integration/files/app.ts";
import { bundle } from "../support/bundle.ts";

const DAY_MS = 86_400_000;
const PHOTO = { type: "image/png", size: 100 };
const { share, remove } = functions;
const expectCode = (call, code) => expect(call).rejects.toMatchObject({ code });

async function withUpload() {
  // The test host keeps no bytes, so it has no such method of its own.
  const removeFiles = vi.fn(async (_ids) => {});
  Object.assign(Waking.prototype, { removeFiles });
  const store = createTestApp(filesApp());
  onTestFinished(() => store.dispose());
  const [ada, bob] = [store.as("ada"), store.as("bob")];
  const { id } = await ada.uploadFile(PHOTO);
  return { store, ada, bob, id, removeFiles };
}

test("A3 only its uploader sees or attaches an upload, and only once", async () => {
  const { store, ada, bob, id } = await withUpload();
  expect([await ada.canReadFile(id), await bob.canReadFile(id)]).toEqual([true, false]);
  await expectCode(bob.mutation(share, { id, readers: ["bob"] }), "not_found");
  await expectCode(store.mutation(share, { id, readers: ["bob"] }), "not_found");
  expect(await ada.mutation(share, { id, readers: ["bob"] })).toEqual({ id, ...PHOTO });
  expect([await ada.canReadFile(id), await bob.canReadFile(id)]).toEqual([false, true]);
  await expectCode(ada.mutation(share, { id, readers: ["ada"] }), "already_exists");
});

test("D2 a mutation that throws neither attaches nor deletes", async () => {
  const { store, ada, id, removeFiles } = await withUpload();
  await expectCode(ada.mutation(remove, { id, thenThrow: true }), "changed_mind");
  await expectCode(ada.mutation(share, { id, readers: ["ada"], thenThrow: true }), "changed_mind");
  await store.advance(DAY_MS - 1000);
  expect(await ada.canReadFile(id)).toBe(true);
  await store.advance(2000);
  expect(removeFiles.mock.calls).toEqual([[[id]]]);
  await expectCode(ada.mutation(share, { id, readers: ["ada"] }), "not_found");
});

test("D1 mutations of one push see what those before them did to a file", async () => {
  const { store, ada, id } = await withUpload();
  const other = await ada.uploadFile(PHOTO);
  const client = ada.client({ optimistic: { share, remove } });
  await store.goOffline(client);
  const handles = [
    await client.mutate.share({ id, readers: ["ada"] }),
    await client.mutate.share({ id, readers: ["bob"] }),
    await client.mutate.remove({ id: other.id }),
    await client.mutate.share({ id: other.id, readers: ["ada"] }),
  ];
  expect(client.isPending("shares", id)).toBe(true);
  client.onFailedMutation(() => {});
  store.loseNextAcknowledgement(client);
  await store.goOnline(client);
  expect(await Promise.all(handles.map(({ confirmed }) => confirmed))).toMatchObject([
    { status: "accepted" },
    { error: { code: "already_exists" } },
    { status: "accepted" },
    { error: { code: "not_found" } },
  ]);
});

test("R8 a store with uploads hibernates, and an attached file costs nothing more", async () => {
  const { store, ada, id, removeFiles } = await withUpload();
  await store.hibernate();
  await ada.mutation(share, { id, readers: ["ada"] });
  await store.hibernate();
  expect((await store.measure(() => store.advance(30 * DAY_MS))).rowsWritten).toBe(0);
  expect(await ada.canReadFile(id)).toBe(true);
  expect(removeFiles).not.toHaveBeenCalled();
});

test("removal outlasts a failing bucket, a hanging one and a crash, and holds nobody up", async () => {
  const { store, ada, id, removeFiles } = await withUpload();
  removeFiles.mockRejectedValueOnce(new Error("R2 is down")).mockReturnValueOnce(new Promise(() => {}));
  await ada.mutation(remove, { id });
  await store.advance(61_000);
  expect(store.logs).toMatchObject([{ source: "files", message: "R2 is down" }]);
  expect(await ada.canReadFile(id)).toBe(false);
  await store.crash();
  await store.advance(DAY_MS);
  expect(removeFiles.mock.calls).toEqual([[[id]], [[id]], [[id]]]);
});

test.each([
  [{ maxBytes: undefined }, "files.maxBytes"],
  [{ maxBytes: 2 ** 40 }, "files.maxBytes"],
  [{ urlLifetimeMs: 0 }, "files.urlLifetimeMs"],
  [{ types: ["png"] }, '"image/png"'],
  [{ canRead: undefined }, "files.canRead"],
  [{ canUpload: share }, "files.canUpload"],
])("defineApp refuses the files options %o", (changes, remedy) => {
  expect(() => filesApp(changes)).toThrow(remedy);
});

test("a browser that does not use files gets none of their code", async () => {
  const codeOf = async (names) =>
    (await bundle({ source: `export { ${names} } from "tidewire/client";` })).code;
  expect(await codeOf("createClient, uploadFile")).toContain("/files$");
  expect(await codeOf("createClient")).not.toContain("/files$");
});
