import type { Records } from "../storage/records.ts";

/** Small, so that the head stays one part and is cheap to write again. */
const MAX_CARRIED_CHARS = 4096;

export interface PendingRecord {
  value: unknown;
  expiresMs: number | undefined;
}

type CarriedRecord = [key: string, value: unknown, expiresMs: number];

/** The record that every commit writes. */
export interface Head {
  sequence: number;
  liveBytes: number;
  sweptAtMs: number;
  /** The latest record that expires, which outranks a stored one of its key. A lone writer so pays for one row, not two. */
  carried?: CarriedRecord | undefined;
}

/** Stores a batch's records, all but the one that the head is to carry, which it returns. Call inside a transaction. */
export function storeRecords(
  records: Records,
  pending: ReadonlyMap<string, PendingRecord>,
  earlier: CarriedRecord | undefined,
): CarriedRecord | undefined {
  let carried = earlier && pending.has(earlier[0]) ? undefined : earlier;
  for (const [key, { value, expiresMs }] of pending) {
    if (expiresMs === undefined || JSON.stringify([key, value]).length > MAX_CARRIED_CHARS) {
      records.put(key, value, expiresMs);
      continue;
    }
    if (carried) records.put(...carried);
    carried = [key, value, expiresMs];
  }
  return carried;
}
