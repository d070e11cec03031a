import { Overlay } from "../db/overlay.ts";
import type { ReadKey } from "../db/read-keys.ts";
import type { RowSource } from "../db/row-source.ts";
import { runMutation } from "../db/run-mutation.ts";
import { Transaction } from "../db/transaction.ts";
import type { Scheduler } from "../schema/context-types.ts";
import { RowMap } from "../values/collections.ts";
import { Invocation } from "../values/ids.ts";
import { DEFAULT_LIMITS } from "../values/limits.ts";
import { sameImage, type RowChange, type RowImage } from "../values/row-image.ts";
import type { Json } from "../values/value.ts";
import type { Environment } from "./environment.ts";
import type { QueuedMutation } from "./outbox.ts";

interface LocalRun {
  readonly mutation: QueuedMutation;
  readonly reads: ReadKey[];
  /** Empty if it threw: the replica is partial, so the server decides. */
  readonly writes: RowChange[];
  readonly value?: Json;
}

const IDLE_SCHEDULER: Scheduler = { runAfter() {}, runAt() {}, cancel() {} };

/** Pending mutations, replayed over the confirmed rows. `shown` is what every reader sees. */
export class Optimistic {
  shown: Overlay;
  readonly #environment: Environment;
  readonly #confirmed: RowSource;
  #runs: LocalRun[] = [];

  constructor(environment: Environment, confirmed: RowSource) {
    this.#environment = environment;
    this.#confirmed = confirmed;
    this.shown = new Overlay(confirmed);
  }

  get isEmpty(): boolean {
    return this.#runs.length === 0;
  }

  /** Runs one more mutation on top, if it is one that runs here. */
  async add(mutation: QueuedMutation): Promise<LocalRun | undefined> {
    if (mutation.isHidden || mutation.state === "settled") return undefined;
    const run = await this.#run(mutation, this.shown);
    if (!run) return undefined;
    this.#runs.push(run);
    for (const write of run.writes) this.shown.apply(write);
    return run;
  }

  /**
   * Call after the confirmed rows have changed. Only mutations that read a changed row run again; the others
   * keep their writes. A dropped mutation keeps showing until one after it has settled. Gives what readers see change.
   */
  async rebase(confirmedChanges: RowChange[], settledPosition: number): Promise<RowChange[]> {
    if (this.isEmpty) return confirmedChanges;
    const previous = this.shown;
    /** Each row that may differ, with how it was shown. */
    const dirty = new RowMap<{ before: RowImage | undefined }>();
    const markDirty = (table: string, id: string, confirmedBefore = this.#confirmed.get(table, id)): void => {
      const change = previous.changes.get(table, id);
      if (!dirty.get(table, id)) dirty.set(table, id, { before: change ? change.after : confirmedBefore });
    };
    for (const { table, id, before } of confirmedChanges) {
      const change = previous.changes.get(table, id);
      dirty.set(table, id, { before: change ? change.after : before });
    }
    const isAffected = (key: ReadKey): boolean =>
      "id" in key ? !!dirty.get(key.table, key.id) : dirty.tables.has(key.table);

    const shown = new Overlay(this.#confirmed);
    const runs: LocalRun[] = [];
    for (const old of this.#runs) {
      const { state, position, isHidden } = old.mutation;
      const isOver = isHidden || state === "settled" || (state === "dropped" && position < settledPosition);
      const run = isOver
        ? undefined
        : old.reads.some(isAffected)
          ? await this.#run(old.mutation, shown)
          : old;
      if (run !== old)
        for (const { table, id } of [...old.writes, ...(run?.writes ?? [])]) markDirty(table, id);
      if (!run) continue;
      runs.push(run);
      for (const write of run.writes) shown.apply(write);
    }

    const changes: RowChange[] = [];
    dirty.forEach(({ before }, table, id) => {
      const change = { table, id, before, after: shown.get(table, id) };
      if (!sameImage(before, change.after)) changes.push(change);
      // An unchanged row keeps its identity.
      else if (shown.changes.get(table, id)) shown.apply({ ...change, after: before });
    });
    this.#runs = runs;
    this.shown = shown;
    return changes;
  }

  async #run(mutation: QueuedMutation, source: RowSource): Promise<LocalRun | undefined> {
    const { optimistic, options, principal, guard } = this.#environment;
    const { path, args, calledAtMs: nowMs } = mutation;
    const fn = optimistic.byPath.get(path);
    if (fn?.kind !== "mutation") return undefined;
    const invocation = new Invocation(principal?.id ?? null, mutation, nowMs);
    const nextRowId = (table: string): string => invocation.nextRowId(table);
    const transaction = new Transaction({
      schema: options.schema,
      limits: DEFAULT_LIMITS,
      source,
      nowMs,
      nextRowId,
    });
    const reads = transaction.keys;
    try {
      const value = await runMutation(
        {
          fn,
          args,
          transaction,
          invocation,
          principal,
          storeId: options.store,
          nowMs,
          isServer: false,
          scheduler: IDLE_SCHEDULER,
        },
        guard,
      );
      return { mutation, reads, writes: transaction.overlay.list(), value };
    } catch {
      return { mutation, reads, writes: [] };
    }
  }
}
