import { createApi } from "tidewire";
import { createClient, memoryStorage } from "tidewire/client";
import { startWorkerd } from "../../support/workerd.ts";
import { schema, type apps } from "./app.ts";
import { openRawSocket } from "./raw-socket.ts";

type App = typeof apps.plain;

export const api = createApi<App>();
export const tokenFor = (user: string, lifetimeMs = 600_000) => `${user}.s3cret.${lifetimeMs}`;

/** Runs this folder's Worker in workerd, and gives the ways to talk to it. */
export async function deploy(options = {}) {
  const workerd = await startWorkerd({ entry: "test/integration/access/worker.ts", ...options });
  const cleanups: (() => unknown)[] = [];
  let stores = 0;
  const post = (path, body, headers = {}) =>
    fetch(workerd.url + path, {
      method: "POST",
      body: typeof body === "string" ? body : JSON.stringify(body),
      headers,
    });
  return {
    workerd,
    newStore: (app = "plain", suffix = "") => `${app}-${++stores}${suffix}`,
    control: async (name, input) => (await post(`/control/${name}`, input)).json(),
    async call(storeId, path, args: unknown = {}, headers = {}) {
      const response = await post(`/stores/${storeId}/call/${path}`, args, headers);
      return { status: response.status, headers: response.headers, ...(await response.json()) };
    },
    client(store, options = {}) {
      const client = createClient<App>({
        url: workerd.url,
        store,
        schema,
        storage: memoryStorage(),
        ...options,
      });
      // With no listener, each rejection would be printed.
      client.onFailedMutation(() => {});
      cleanups.push(() => client.dispose());
      return client;
    },
    async socket(storeId, options?: Parameters<typeof openRawSocket>[2], url = workerd.url) {
      const raw = await openRawSocket(url, storeId, options);
      cleanups.push(raw.close);
      return raw;
    },
    /** The structured entries about one store. */
    logsOf: (storeId) =>
      workerd.logs
        .flatMap(({ message }) => (message.startsWith("{") ? [JSON.parse(message)] : []))
        .filter((entry) => entry.storeId === storeId),
    async stop() {
      for (const cleanup of cleanups) await cleanup();
      await workerd.stop();
    },
  };
}

export type Deployment = Awaited<ReturnType<typeof deploy>>;

/** A WebSocket class for a client, with every socket that it has made. */
export function recordSockets() {
  const sockets: WebSocket[] = [];
  class RecordedSocket extends WebSocket {
    constructor(url, protocols) {
      super(url, protocols);
      sockets.push(this);
    }
  }
  return { sockets, WebSocket: RecordedSocket };
}
