import { getHlcFunctions, getUniqueId } from "tinybase/common";
import type { Note } from "../harness/workloads.ts";

export type NoteChange = Partial<Note> & Pick<Note, "id">;

/** TinyBase wraps each level of its data in an array with an optional clock reading. */
type Stamp<Value> = [value: Value, clock?: string];
type StampedTables = Stamp<{ notes?: Stamp<Record<string, Stamp<Record<string, Stamp<unknown>>>>> }>;

const RESPONSE = 0;
const CONTENT_DIFF = 3;
const GET_TABLE_DIFF = 4;
const TO_EVERYONE = "";
const TO_SERVER = "S";
const TRANSACTION_ID_LENGTH = 11;

const [readClock] = getHlcFunctions();

/** The message that TinyBase's synchronizer sends after a transaction. */
export function encodeChanges(changes: NoteChange[]): string {
  const clock = readClock();
  const rows = changes.map(({ id, ...cells }) => {
    const stampedCells = Object.entries(cells).map(([name, value]) => [name, [value, clock]] as const);
    return [id, [Object.fromEntries(stampedCells)]] as const;
  });
  return encode(TO_EVERYONE, CONTENT_DIFF, [[{ notes: [Object.fromEntries(rows)] }], [{}], 1]);
}

/** Asks for every table, as a client with an empty store does. */
export function encodeDownloadRequest(): string {
  return encode(TO_SERVER, GET_TABLE_DIFF, {});
}

/** Returns null for messages that carry no rows. */
export function decodeRows(text: string): { isDownload: boolean; changes: NoteChange[] } | null {
  const payload = text.slice(text.indexOf("\n") + 1);
  const [, type, body] = JSON.parse(payload) as [string, number, [StampedTables]];
  if (type !== RESPONSE && type !== CONTENT_DIFF) return null;
  const [[tables]] = body;
  const changes = Object.entries(tables.notes?.[0] ?? {}).map(([id, [cells]]) => {
    const values = Object.entries(cells).map(([name, [value]]) => [name, value] as const);
    return { ...Object.fromEntries(values), id };
  });
  return { isDownload: type === RESPONSE, changes };
}

function encode(recipient: string, type: number, body: unknown): string {
  return `${recipient}\n${JSON.stringify([getUniqueId(TRANSACTION_ID_LENGTH), type, body])}`;
}
