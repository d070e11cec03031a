import type { WireOutcome } from "../../protocol/messages.ts";
import type { Principal } from "../../schema/register.ts";
import { DAY_MS } from "../../values/runtime.ts";

export const CLIENT_RECORD_MS = 90 * DAY_MS;
const KEPT_MESSAGE_CHARS = 256;

/** What makes a client's mutations take effect once each. */
export interface ClientRecord {
  lastId: number;
  /** Of mutations that the client has not yet acknowledged. */
  outcomes: WireOutcome[];
  /** How often the next mutation has been started since a reset, and in which life of the object last. */
  attempts?: { id: number; count: number; wokeAtMs?: number } | undefined;
}

export function clientKey(kind: string, principal: Principal | null, id: string): string {
  return JSON.stringify([kind, principal?.id ?? null, id]);
}

/** What the keys of every record of this kind start with. */
export function clientKeyPrefix(kind: string): string {
  return `[${JSON.stringify(kind)},`;
}

/**
 * The record without what takes room in the outcomes through `lastId`. It still keeps each mutation from running
 * twice. A resend then learns that one was rejected, but of a result only that it is no longer known.
 */
export function withoutResults(record: ClientRecord, lastId = Infinity): ClientRecord {
  const outcomes = record.outcomes.flatMap((outcome): WireOutcome[] => {
    const { id, error } = outcome;
    if (id > lastId) return [outcome];
    return error
      ? [{ id, error: { code: error.code, message: error.message.slice(0, KEPT_MESSAGE_CHARS) } }]
      : [];
  });
  return { ...record, outcomes };
}
