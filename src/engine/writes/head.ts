import { DAY_MS } from "../../values/runtime.ts";
import type { Records } from "../storage/records.ts";

/** What the head may carry for clients that have written lately, and for all when none has. */
const BUSY_CHARS = 16_384;
const QUIET_CHARS = 2048;
const LATELY_MS = 10_000;
const LARGEST_CARRIED_CHARS = 4096;

export interface Totals {
  sequence: number;
  liveBytes: number;
}

export interface ExpiringRecord {
  value: unknown;
  expiresMs: number;
}

interface CarriedRecord extends ExpiringRecord {
  text: string;
  writtenAtMs: number;
}

interface StoredHead extends Totals {
  sweptAtMs: number;
  carried?: [key: string, value: unknown, expiresMs: number][];
}

function toCarry(key: string, { value, expiresMs }: ExpiringRecord, writtenAtMs: number): CarriedRecord {
  return { value, expiresMs, writtenAtMs, text: JSON.stringify([key, value, expiresMs]) };
}

/**
 * The record that every commit writes. It also carries the records of the latest writers, which outrank
 * stored ones of the same key, so a commit bills one row of bookkeeping however many clients share it.
 */
export class Head implements Totals {
  readonly sequence: number;
  readonly liveBytes: number;
  readonly sweptAtMs: number;
  /** Oldest first. */
  readonly carried: ReadonlyMap<string, CarriedRecord>;

  private constructor({ sequence, liveBytes }: Totals, sweptAtMs: number, carried: Head["carried"]) {
    this.sequence = sequence;
    this.liveBytes = liveBytes;
    this.sweptAtMs = sweptAtMs;
    this.carried = carried;
  }

  static read(records: Records): Head {
    const stored = records.get<StoredHead>("head") ?? { sequence: 0, liveBytes: 0, sweptAtMs: 0 };
    const carried = new Map<string, CarriedRecord>();
    for (const [key, value, expiresMs] of stored.carried ?? [])
      carried.set(key, toCarry(key, { value, expiresMs }, 0));
    return new Head(stored, stored.sweptAtMs, carried);
  }

  isSweepDue(nowMs: number): boolean {
    return nowMs - this.sweptAtMs > DAY_MS;
  }

  /** Stores the next head, and every record that it will not carry. Call inside a transaction. */
  writeNext(
    records: Records,
    totals: Totals,
    clientRecords: ReadonlyMap<string, ExpiringRecord>,
    nowMs: number,
  ): Head {
    const carried = new Map(this.carried);
    for (const [key, record] of clientRecords) {
      const next = toCarry(key, record, nowMs);
      carried.delete(key);
      if (next.text.length <= LARGEST_CARRIED_CHARS) carried.set(key, next);
      else records.put(key, record.value, record.expiresMs);
    }
    let chars = 0;
    for (const { text } of carried.values()) chars += text.length;
    const texts: string[] = [];
    for (const [key, { value, expiresMs, text, writtenAtMs }] of carried) {
      if (chars <= (nowMs - writtenAtMs < LATELY_MS ? BUSY_CHARS : QUIET_CHARS)) {
        texts.push(text);
        continue;
      }
      records.put(key, value, expiresMs);
      carried.delete(key);
      chars -= text.length;
    }
    const isSweepDue = this.isSweepDue(nowMs);
    if (isSweepDue) records.deleteExpired();
    const sweptAtMs = isSweepDue ? nowMs : this.sweptAtMs;
    const { sequence, liveBytes } = totals;
    records.putText(
      "head",
      `{"sequence":${sequence},"liveBytes":${liveBytes},"sweptAtMs":${sweptAtMs},"carried":[${texts.join(",")}]}`,
    );
    return new Head(totals, sweptAtMs, carried);
  }
}
