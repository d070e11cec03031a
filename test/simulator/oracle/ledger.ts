// The check "once": each accepted operation took effect once and in order, and no other did.
import { textOf } from "./expected.ts";
import { apply, emptyState, refusalOf, Violation, type State } from "./model.ts";

export interface Operation {
  name: string;
  args: any;
  user: string;
  /** Operations of one origin, such as a tab, must take effect in the order of their `serial`. */
  origin: string;
  serial: number;
  issuedAtMs: number;
  dedupeKey?: string;
  /** Its caller has been told that it is queued on the device. */
  isQueued?: boolean;
  outcome?: "accepted" | "rejected" | "dropped" | "unknown";
  /** Set by the ledger. */
  firstState?: number;
  crashesBefore?: number;
  result?: string;
  /** A restore has erased it, or the record of its outcome. */
  wasErased?: boolean;
  /** How often the action that it scheduled has been started. */
  chimes?: number;
}

const broken = (message) => new Violation("once", message);

/** Follows the journal on disk, and keeps every state that the store has been in. */
export class Ledger {
  /** In order of time. A deploy or a restore adds one too. */
  readonly states: State[] = [emptyState()];
  readonly operations = new Map<string, Operation>();
  /** The text of every version of every row. */
  readonly versions = new Set<string>();
  crashes = 0;
  /** Until a build has met a fault, every index is ready on waking, since the tables are small. */
  hasBuildFailed = false;

  get head() {
    return this.states.at(-1)!;
  }

  issue(operation: Operation) {
    operation.firstState = this.states.length - 1;
    operation.crashesBefore = this.crashes;
    this.operations.set(operation.args.token, operation);
  }

  /** Takes the next row of the journal. */
  committed({ token, result }, nowMs) {
    const { head } = this;
    if (head.applied.has(token)) throw broken(`${token} took effect twice.`);
    const operation = token.startsWith("j") ? this.#job(token, nowMs) : this.#inOrder(token);
    const refusal = refusalOf(head, operation);
    if (refusal) throw broken(`${token} took effect, but should have failed with "${refusal}".`);
    const next = apply(head, operation, result);
    if (String(next.result) !== result) throw broken(`${token} gave ${result} instead of ${next.result}.`);
    Object.assign(operation, { result });
    for (const [id, row] of next.state.items) if (row !== head.items.get(id)) this.versions.add(textOf(row));
    this.states.push(next.state);
  }

  /** Takes a start of the action that an operation scheduled, and gives how many there have been. */
  chimed(token, nowMs) {
    const operation = this.operations.get(token)!;
    if (nowMs < operation.issuedAtMs + operation.args.delayMs)
      throw broken(`The action of ${token} ran early.`);
    return (operation.chimes = (operation.chimes ?? 0) + 1);
  }

  /** The operations on disk whose action has yet to get through. */
  get unchimed() {
    return [...this.operations.values()].filter(
      ({ name, args, chimes = 0 }) =>
        name === "ring" && this.head.applied.has(args.token) && chimes <= args.failures,
    );
  }

  deployed(version) {
    this.states.push({ ...this.head, version });
  }

  restored(state: State) {
    for (const [token, operation] of this.operations) {
      const isLost = this.head.applied.has(token)
        ? !state.applied.has(token)
        : operation.outcome === "rejected";
      if (isLost) operation.wasErased = true;
    }
    this.states.push({ ...state, version: this.head.version });
  }

  /** Takes what a caller was told. */
  told(token, { status, value, error }: any) {
    const operation = this.operations.get(token)!;
    const isApplied = this.head.applied.has(token);
    operation.outcome = status;
    if (operation.wasErased) return;
    if (status === "accepted" && !isApplied) throw broken(`${token} was accepted, but is not on disk.`);
    if (status === "accepted" && value !== operation.result) {
      throw broken(`${token} was answered ${value}, but gave ${operation.result}.`);
    }
    if ((status === "rejected" || status === "dropped") && isApplied) {
      throw broken(`${token} was ${status}, but took effect.`);
    }
    if (status === "rejected" && !this.#isJustified(operation, error.code)) {
      throw broken(`${token} was rejected without cause: ${error.code}, ${error.message}`);
    }
    if ((status === "dropped" || status === "unknown") && !this.#hasStandIn(operation)) {
      throw broken(`${token} was ${status}, but nothing with its dedupe key stands for it.`);
    }
  }

  /** Call after healing. */
  checkNothingLost() {
    const { applied, jobs } = this.head;
    for (const [token, operation] of this.operations) {
      const { isQueued, outcome, wasErased } = operation;
      if (!isQueued || applied.has(token) || wasErased || outcome === "rejected") continue;
      if (!this.#hasStandIn(operation)) throw broken(`${token} was queued, and then lost.`);
    }
    for (const token of jobs.keys()) throw broken(`The job ${token} never ran.`);
  }

  #job(token, nowMs) {
    const job = this.head.jobs.get(token);
    if (!job) throw broken(`The job ${token} ran, but was not waiting.`);
    if (nowMs < job.notBeforeMs) throw broken(`The job ${token} ran early.`);
    return { name: "job", args: { token, id: job.id } };
  }

  #inOrder(token) {
    const operation = this.operations.get(token)!;
    const { origin, serial, outcome, wasErased } = operation;
    if (outcome === "dropped" || (outcome === "rejected" && !wasErased)) {
      throw broken(`${token} took effect after it was ${outcome}.`);
    }
    for (const earlier of this.head.applied) {
      const other = this.operations.get(earlier);
      if (other?.origin === origin && other.serial > serial)
        throw broken(`${token} took effect after ${earlier}.`);
    }
    return operation;
  }

  #isJustified(operation: Operation, code) {
    // A mutation that was started each time that the store was reset is given up at the third.
    if (code === "internal") return this.crashes - operation.crashesBefore! >= 2;
    return this.states.slice(operation.firstState).some((state) => refusalOf(state, operation) === code);
  }

  /** Within one tab only a later call may stand for it. A queue taken from another tab goes behind its own. */
  #hasStandIn({ dedupeKey, origin, serial }: Operation) {
    if (dedupeKey === undefined) return false;
    return [...this.operations.values()].some(
      (other) => other.dedupeKey === dedupeKey && (other.origin !== origin || other.serial > serial),
    );
  }
}
