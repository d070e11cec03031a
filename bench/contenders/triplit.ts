import { SignJWT } from "jose";
import type { Driver } from "../harness/contender.ts";
import type { Line } from "../harness/line.ts";
import { selectNotes, type Note, type NoteQuery } from "../harness/workloads.ts";
import { TRIPLIT_JWT_SECRET } from "./triplit-secret.ts";

type NoteChange = [id: string, fields: Partial<Note>];

interface ServerMessage {
  type: string;
  payload: { changes?: { json: { notes?: { sets: NoteChange[]; deletes: string[] } } } };
}

/** How SuperJSON, Triplit's encoding, marks the Map and the Set in a batch of changes. */
const CHANGES_META = { values: { "notes.sets": ["map"], "notes.deletes": ["set"] }, v: 1 };
const SEED_BATCH_ROWS = 1000;

/**
 * Speaks Triplit's protocol without its client, which delays each write by 20 ms and keeps a
 * database for each subscriber. Like that client, a writer batches what queues behind its push.
 */
export async function createTriplitDriver(serverUrl: URL): Promise<Driver> {
  // This kind of token skips permission rules.
  const token = await new SignJWT({ "x-triplit-token-type": "secret" })
    .setProtectedHeader({ alg: "HS256" })
    .sign(new TextEncoder().encode(TRIPLIT_JWT_SECRET));

  async function connect(line: Line, onMessage: (message: ServerMessage) => void) {
    const ready = Promise.withResolvers<void>();
    const socket = await line.open(new URL(`?token=${token}`, serverUrl), (text) => {
      const message = JSON.parse(text) as ServerMessage;
      if (message.type === "ERROR") throw new Error(`Triplit answered ${text}`);
      if (message.type === "READY") ready.resolve();
      else onMessage(message);
    });
    await ready.promise;
    return (type: string, payload: object) => socket.send(JSON.stringify({ type, payload }));
  }

  async function connectOutbox(line: Line): Promise<(changes: NoteChange[]) => Promise<void>> {
    const queued: { changes: NoteChange[]; resolve: () => void }[] = [];
    let inFlight: typeof queued = [];
    const send = await connect(line, ({ type }) => {
      if (type !== "CHANGES_ACK") return;
      for (const { resolve } of inFlight.splice(0)) resolve();
      setImmediate(push);
    });
    function push(): void {
      if (inFlight.length > 0 || queued.length === 0) return;
      inFlight = queued.splice(0);
      const sets = inFlight.flatMap(({ changes }) => changes);
      send("CHANGES", { changes: { json: { notes: { sets, deletes: [] } }, meta: CHANGES_META } });
    }
    return (changes) =>
      new Promise((resolve) => {
        // Deferred so that writes made together travel together, as the client's delay ensures.
        if (queued.push({ changes, resolve }) === 1) setImmediate(push);
      });
  }

  return {
    async seed(line, notes) {
      const write = await connectOutbox(line);
      for (let start = 0; start < notes.length; start += SEED_BATCH_ROWS) {
        await write(notes.slice(start, start + SEED_BATCH_ROWS).map((note) => [note.id, note]));
      }
    },

    async subscribe(line, query) {
      const notes = new Map<string, Note>();
      const loaded = Promise.withResolvers<void>();
      const send = await connect(line, ({ type, payload }) => {
        if (type !== "ENTITY_DATA") return;
        const { sets = [], deletes = [] } = payload.changes?.json.notes ?? {};
        for (const id of deletes) notes.delete(id);
        for (const [id, fields] of sets) notes.set(id, { ...notes.get(id), ...fields } as Note);
        loaded.resolve();
      });
      send("CONNECT_QUERY", { id: queryIdOf(query), params: toTriplitQuery(query) });
      await loaded.promise;
      return () => selectNotes(notes.values(), query);
    },

    async connectWriter(line) {
      const write = await connectOutbox(line);
      return ({ id }, title) => write([[id, { title }]]);
    },
  };
}

function queryIdOf(query: NoteQuery): string {
  return query.kind === "color" ? query.color : "latest";
}

/** A colour's rows are left for the subscriber to sort, which spares the server. */
function toTriplitQuery(query: NoteQuery): object {
  return query.kind === "color"
    ? { collectionName: "notes", where: [["color", "=", query.color]] }
    : { collectionName: "notes", order: [["updatedAt", "DESC"]], limit: query.limit };
}
