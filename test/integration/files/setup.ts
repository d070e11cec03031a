import { randomUUID } from "node:crypto";
import { createClient, getFileUrl, uploadFile } from "tidewire/client";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { startWorkerd, type Workerd } from "../../support/workerd.ts";
import { filesApp, schema } from "./app.ts";

export const ADMIN_TOKEN = "a-token-for-the-tests-of-files-only";
// Each test file that imports this has a server of its own.
export let server: Workerd;
beforeAll(async () => {
  server = await startWorkerd({
    entry: "test/integration/files/worker.ts",
    files: true,
    vars: { ADMIN_TOKEN },
  });
});
afterAll(() => server.stop());

export const text = (content = "0123456789", type = "text/plain") => new Blob([content], { type });
export const expectCode = (call, code) => expect(call).rejects.toMatchObject({ code });
export const statusOf = async (url, init = {}) => (await fetch(url, init)).status;
export const outcomeOf = async (mutating) => (await mutating).confirmed;
export const askWorker = async (route, query) =>
  (await fetch(`${server.url}/${route}?${new URLSearchParams(query).toString()}`)).json();

export function openStore(storeId: string = randomUUID()) {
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
