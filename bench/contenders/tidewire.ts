import { createClient } from "../../src/client/index.ts";
import { createApi } from "../../src/index.ts";
import type { Driver } from "../harness/contender.ts";
import type { Line } from "../harness/line.ts";
import type { Note } from "../harness/workloads.ts";
import { schema, type App } from "./tidewire-app.ts";

export type QueryForm = "views" | "computed" | "unindexed";

type Client = ReturnType<typeof createClient<App>>;
type QueuedMutation = Awaited<ReturnType<Client["mutate"]["notes"]["setTitle"]>>;

const SEED_BATCH_ROWS = 1000;

/** Every subscriber and writer is the real client, with its replica, receipts and queue. */
export function createTidewireDriver(serverUrl: URL, form: QueryForm): Driver {
  const queries = createApi<App>()[form];
  const clients: Client[] = [];

  function connect(line: Line): Client {
    const client = createClient<App>({
      url: serverUrl.origin,
      store: "bench",
      schema,
      WebSocket: line.WebSocket as unknown as typeof WebSocket,
    });
    clients.push(client);
    return client;
  }

  return {
    async seed(line, notes) {
      const client = connect(line);
      for (let start = 0; start < notes.length; start += SEED_BATCH_ROWS) {
        const rows = notes.slice(start, start + SEED_BATCH_ROWS);
        await waitUntilAccepted(await client.mutate.notes.insertAll({ rows }));
      }
      client.dispose();
    },

    async subscribe(line, query) {
      const client = connect(line);
      const loaded = Promise.withResolvers<void>();
      const options = { onError: loaded.reject };
      let shown: readonly Note[] = [];
      function show(notes: readonly Note[]): void {
        shown = notes;
        if (notes.length > 0) loaded.resolve();
      }
      if (query.kind === "color") client.subscribe(queries.byColor, { color: query.color }, show, options);
      else client.subscribe(queries.latest, { limit: query.limit }, show, options);
      await loaded.promise;
      return () => shown;
    },

    async connectWriter(line) {
      const client = connect(line);
      await client.pullOrThrow();
      return async ({ id }, title) => waitUntilAccepted(await client.mutate.notes.setTitle({ id, title }));
    },

    dispose() {
      for (const client of clients) client.dispose();
    },
  };
}

async function waitUntilAccepted({ confirmed }: QueuedMutation): Promise<void> {
  const outcome = await confirmed;
  if (outcome.status === "rejected") throw outcome.error;
  if (outcome.status !== "accepted") throw new Error(`A mutation ended as ${outcome.status}`);
}
