import { Overlay } from "../../db/overlay.ts";
import { Invocation } from "../../values/ids.ts";
import type { RowChange } from "../../values/row-image.ts";
import { DAY_MS } from "../../values/runtime.ts";
import type { Alarm } from "../background/alarm.ts";
import { JobTable } from "../background/job-table.ts";
import type { JobWrite } from "../background/scheduler.ts";
import type { Core } from "../core.ts";
import { storeRecords, type Head, type PendingRecord } from "./head.ts";
import { RecentRows } from "./recent-rows.ts";

/** Mutations that have run and will reach the disk together, or not at all. */
export interface Batch {
  readonly rows: Overlay;
  readonly records: Map<string, PendingRecord>;
  readonly jobWrites: JobWrite[];
  /** Told whether the batch was committed. */
  readonly listeners: ((committed: boolean) => void)[];
  sequence: number;
  liveBytes: number;
  /** Roughly what the batch holds in memory. */
  heldBytes: number;
}

/** Looks at changes before they are written, and returns what to do once they have been. */
export type Publisher = (changes: RowChange[]) => () => void;

const FULL_BATCH_BYTES = 8 * 2 ** 20;

/** Gathers a round's writes, and commits them in one transaction with one record of the head. */
export class Committer {
  readonly jobs: JobTable;
  readonly sequenceAtWaking: number;
  head: Head;
  batch: Batch;
  readonly #core: Core;
  readonly #alarm: Alarm;
  readonly #publish: Publisher;
  readonly #recentRows: RecentRows;

  constructor(core: Core, alarm: Alarm, publish: Publisher) {
    this.#core = core;
    this.#alarm = alarm;
    this.#publish = publish;
    this.#recentRows = new RecentRows(core.rows, core.limits.memoryBytes / 12);
    this.jobs = new JobTable(core.sql);
    this.head = core.records.get<Head>("head") ?? { sequence: 0, liveBytes: 0, sweptAtMs: 0 };
    this.sequenceAtWaking = this.head.sequence;
    this.batch = this.#emptyBatch();
  }

  get isBatchFull(): boolean {
    return this.batch.heldBytes >= FULL_BATCH_BYTES;
  }

  /** For a mutation that no client queued. The sequence orders its ids among those of the same millisecond. */
  invocation(principalId: string | null, uniqueId: string): Invocation {
    return new Invocation(
      principalId,
      { clientId: uniqueId, id: this.batch.sequence },
      this.#core.runtime.nowMs(),
    );
  }

  /** The only way to read a record that expires, since the head may carry it. */
  getRecord<T>(key: string): T | undefined {
    const pending = this.batch.records.get(key);
    if (pending) return pending.value as T;
    const { carried } = this.head;
    if (carried?.[0] !== key) return this.#core.records.get<T>(key);
    return carried[2] < this.#core.runtime.nowMs() ? undefined : (carried[1] as T);
  }

  putRecord(key: string, value: unknown, lifetimeMs?: number): void {
    const expiresMs = lifetimeMs === undefined ? undefined : this.#core.runtime.nowMs() + lifetimeMs;
    this.batch.records.set(key, { value, expiresMs });
  }

  /** Changes jobs at once, outside any batch. */
  writeJobs(write: JobWrite): void {
    this.#transaction(() => {
      write(this.jobs);
      this.#alarm.update();
    });
  }

  /** Lets `work` change anything, in one transaction that nobody is told of. The batch must be empty. */
  rewrite(work: () => Pick<Head, "sequence" | "liveBytes">): void {
    let { head } = this;
    this.#recentRows.clear();
    this.#transaction(() => {
      this.#core.records.put("head", (head = { ...head, ...work() }));
      this.#alarm.update();
    });
    this.head = head;
    this.discard();
  }

  /** Returns whether the batch is on its way to disk. If not, none of it has happened. */
  commit(): boolean {
    const { batch } = this;
    const changes = batch.rows.list();
    let announce: (() => void) | undefined;
    let committed = true;
    try {
      if (changes.length > 0) announce = this.#publish(changes);
      // Writes that cancel out have still used up revisions.
      const hasWritten = changes.length > 0 || batch.sequence !== this.head.sequence;
      if (hasWritten || batch.records.size + batch.jobWrites.length > 0) this.#write(batch, changes);
    } catch (error) {
      this.#core.report(error, "commit");
      committed = false;
    }
    this.batch = this.#emptyBatch();
    for (const listener of batch.listeners) listener(committed);
    if (committed) announce?.();
    else this.#core.catalog.reload();
    return committed;
  }

  discard(): void {
    const { listeners } = this.batch;
    this.batch = this.#emptyBatch();
    for (const listener of listeners) listener(false);
  }

  #write(batch: Batch, changes: RowChange[]): void {
    const { records, runtime } = this.#core;
    const rows = this.#core.observer ?? this.#core.rows;
    const nowMs = runtime.nowMs();
    const isSweepDue = nowMs - this.head.sweptAtMs > DAY_MS;
    const head: Head = {
      sequence: batch.sequence,
      liveBytes: batch.liveBytes,
      sweptAtMs: isSweepDue ? nowMs : this.head.sweptAtMs,
    };
    this.#transaction(() => {
      for (const change of changes) rows.write(change);
      head.carried = storeRecords(records, batch.records, this.head.carried);
      for (const write of batch.jobWrites) write(this.jobs);
      if (batch.jobWrites.length > 0) this.#alarm.update();
      if (isSweepDue) records.deleteExpired();
      if (isSweepDue || head.sequence !== this.head.sequence || head.carried !== this.head.carried)
        records.put("head", head);
    });
    this.head = head;
    this.#recentRows.committed(changes);
  }

  #transaction(work: () => void): void {
    try {
      this.#core.sql.transaction(work);
    } catch (error) {
      this.#alarm.forget();
      throw error;
    }
  }

  #emptyBatch(): Batch {
    const { sequence, liveBytes } = this.head;
    const rows = new Overlay(this.#recentRows);
    return { rows, records: new Map(), jobWrites: [], listeners: [], sequence, liveBytes, heldBytes: 0 };
  }
}
