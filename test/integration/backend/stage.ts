import { randomUUID } from "node:crypto";
import { createApi } from "tidewire";
import { createClient } from "tidewire/client";
import { beforeAll, onTestFinished } from "vitest";
import { startLink } from "../../support/link.ts";
import { startWorkerd, type Workerd } from "../../support/workerd.ts";
import { schema, type app } from "./app.ts";

export const api = createApi<typeof app>();
export let workerd: Workerd;

beforeAll(async () => {
  workerd = await startWorkerd({ entry: "test/integration/backend/worker.js", vars: { GREETING: "hello" } });
  return workerd.stop;
});

export const getJson = async (path) => (await fetch(workerd.url + path)).json();

/** A new store, and ways to reach it. */
export function openStore(id: string = randomUUID()) {
  const post = (path, body = {}, headers = {}) =>
    fetch(`${workerd.url}/stores/${id}/call/${path}`, {
      method: "POST",
      headers,
      body:
        typeof body === "string" || body instanceof Uint8Array ? (body as BodyInit) : JSON.stringify(body),
    });
  async function call(path, args = {}) {
    const { value, error } = await (await post(path, args)).json();
    if (error) throw Object.assign(new Error(error.message), error);
    return value;
  }
  /** A client with the text of every frame that it has received. */
  function connect(userId = "ann", url = workerd.url) {
    const frames: string[] = [];
    const sockets: WebSocket[] = [];
    class RecordedSocket extends WebSocket {
      constructor(address, protocols) {
        super(address, protocols);
        sockets.push(this);
        this.addEventListener("message", ({ data }) => frames.push(data));
      }
    }
    const auth = { userId, token: () => userId };
    const client = createClient<typeof app>({ url, store: id, schema, auth, WebSocket: RecordedSocket });
    onTestFinished(() => client.dispose());
    return { client, frames, sockets };
  }
  const eventNames = async () => (await call("events.list")).map(({ name }) => name);
  return { id, post, call, connect, eventNames, evict: () => workerd.evict(id) };
}

export async function openLink() {
  const link = await startLink(workerd.url);
  onTestFinished(() => link.stop());
  return link;
}
