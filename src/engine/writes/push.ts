import type { Push, PushedMutation, WireOutcome } from "../../protocol/messages.ts";
import type { Principal } from "../../schema/register.ts";
import { Invocation } from "../../values/ids.ts";
import { DAY_MS } from "../../values/runtime.ts";
import type { Core } from "../core.ts";
import type { Committer } from "./committer.ts";
import { KEEPS_RESETTING, MAX_RECORDED_ATTEMPTS, mutate } from "./mutate.ts";
import { upgradeMutation } from "./upgrade.ts";

export const CLIENT_RECORD_MS = 90 * DAY_MS;
/** Past this a push is cut short, which bounds the outcomes that are kept and sent. */
const OUTCOME_CHARS = 2 ** 20;

/** What makes a client's mutations take effect once each. */
interface ClientRecord {
  lastId: number;
  /** Of mutations that the client has not yet acknowledged. */
  outcomes: WireOutcome[];
  /** How often the next mutation has been started since a reset, and in which life of the object last. */
  attempts?: { id: number; count: number; wokeAtMs?: number };
}

export interface PushAnswer {
  outcomes: WireOutcome[];
  /** Set when the rest of the push should wait. */
  retryInMs?: number | undefined;
}

export interface PushSender {
  readonly principal: Principal | null;
  /** Takes one mutation from the sender's allowance; gives how long to wait if there is none. */
  waitForAllowanceMs(): number;
  answer(answer: PushAnswer): void;
}

export function clientKey(kind: string, principal: Principal | null, id: string): string {
  return JSON.stringify([kind, principal?.id ?? null, id]);
}

const FAULT_RETRY_MS = 250;

/** Runs one push into the batch. The sender is answered when that commits or fails to. */
export async function runPush(
  core: Core,
  committer: Committer,
  sender: PushSender,
  push: Push,
): Promise<void> {
  const { principal } = sender;
  const key = clientKey("client", principal, push.clientId);
  const stored = committer.getClientRecord<ClientRecord>(key) ?? { lastId: 0, outcomes: [] };
  const unacknowledged = stored.outcomes.filter(({ id }) => id >= push.mutations[0]!.id);
  const known = new Map(unacknowledged.map((outcome) => [outcome.id, outcome]));

  // A resend gets its first outcome. Ids rise, so these all come before any that has yet to run.
  const resent = push.mutations
    .filter(({ id }) => id <= stored.lastId)
    .map(({ id }) => known.get(id) ?? { id });
  const fresh: WireOutcome[] = [];
  let chars = unacknowledged.length > 0 ? JSON.stringify(unacknowledged).length : 0;
  let retryInMs: number | undefined;

  const save = (attempts?: ClientRecord["attempts"]): void => {
    const record = {
      lastId: fresh.at(-1)?.id ?? stored.lastId,
      outcomes: [...unacknowledged, ...fresh],
      attempts,
    };
    committer.putClientRecord(key, record satisfies ClientRecord, CLIENT_RECORD_MS);
  };
  // Only what is surely on disk may be answered, and `resent` may rest on the very batch that then fails.
  let durable: WireOutcome[] | undefined = committer.batch.clientRecords.has(key) ? undefined : resent;
  const commit = (): boolean => {
    const committed = committer.commit();
    if (committed) durable = [...resent, ...fresh];
    return committed;
  };
  const giveUp = (): void => sender.answer({ outcomes: durable ?? [], retryInMs: FAULT_RETRY_MS });

  let isAttemptRecorded = false;
  let argumentChars = 0;
  for (const mutation of push.mutations.slice(resent.length, core.limits.pushMutations)) {
    if (chars > OUTCOME_CHARS && resent.length + fresh.length > 0) break;
    if (committer.isBatchFull && fresh.length > 0) break;
    argumentChars += JSON.stringify(mutation.args).length;
    if (argumentChars > core.limits.pushBytes && fresh.length > 0) break;
    const waitMs = sender.waitForAllowanceMs();
    if (waitMs > 0) {
      retryInMs = waitMs;
      break;
    }
    const attempts = resetsDuring(core, mutation, stored);
    if (mayHaveResetStore(core, mutation) && attempts < MAX_RECORDED_ATTEMPTS) {
      save({ id: mutation.id, count: attempts + 1, wokeAtMs: core.wokeAtMs });
      if (!commit()) return giveUp();
      isAttemptRecorded = true;
      await core.host.sync();
    }
    const outcome = await outcomeOf(core, committer, principal, push.clientId, mutation, attempts);
    if (outcome === "retry") {
      retryInMs = FAULT_RETRY_MS;
      break;
    }
    fresh.push(outcome);
    chars += JSON.stringify(outcome).length;
  }

  if (fresh.length > 0 || isAttemptRecorded) save();
  committer.batch.heldBytes += chars;
  committer.batch.listeners.push((committed) => {
    if (committed) sender.answer({ outcomes: [...resent, ...fresh], retryInMs });
    else giveUp();
  });
  // So that a reset in some later task is not counted against this mutation.
  if (isAttemptRecorded && committer.commit()) await core.host.sync();
}

/** An attempt in this same life of the object did not reset it: a fault kept its record from being cleared. */
function resetsDuring(core: Core, { id }: PushedMutation, { attempts }: ClientRecord): number {
  return attempts?.id === id ? attempts.count - Number(attempts.wokeAtMs === core.wokeAtMs) : 0;
}

/** A resend that was first sent to an earlier life of this object, and did not commit there. */
function mayHaveResetStore(core: Core, { sentAgoMs }: PushedMutation): boolean {
  return sentAgoMs !== undefined && sentAgoMs >= core.runtime.nowMs() - core.wokeAtMs;
}

async function outcomeOf(
  core: Core,
  committer: Committer,
  principal: Principal | null,
  clientId: string,
  { id, path, args, calledAtMs, sentAgoMs = 0 }: PushedMutation,
  attempts: number,
): Promise<WireOutcome | "retry"> {
  // The record of a first run may have expired.
  if (sentAgoMs >= CLIENT_RECORD_MS) return { id };
  if (attempts >= MAX_RECORDED_ATTEMPTS) {
    core.warn("mutation_keeps_resetting", { source: path, message: KEEPS_RESETTING.message });
    return { id, error: KEEPS_RESETTING };
  }
  const invocation = new Invocation(principal?.id ?? null, { clientId, id }, calledAtMs);
  let current;
  try {
    current = upgradeMutation(core, { path, args });
  } catch (error) {
    return { id, error: core.errorForCaller(error, "upgradeMutation") };
  }
  const result = await mutate(core, committer, {
    ...current,
    principal,
    clientId,
    trusted: false,
    invocation,
  });
  return result === "retry" ? result : { id, ...result };
}
