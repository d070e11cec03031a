import { Overlay } from "../../db/overlay.ts";
import { Invocation } from "../../values/ids.ts";
import type { RowChange } from "../../values/row-image.ts";
import type { Alarm } from "../background/alarm.ts";
import { JobTable } from "../background/job-table.ts";
import type { JobWrite } from "../background/scheduler.ts";
import type { Core } from "../core.ts";
import { Head, type ExpiringRecord, type Totals } from "./head.ts";
import { RecentRows } from "./recent-rows.ts";

/** Mutations that have run and will reach the disk together, or not at all. */
export interface Batch {
  readonly rows: Overlay;
  readonly records: Map<string, { value: unknown; expiresMs: number | undefined }>;
  readonly clientRecords: Map<string, ExpiringRecord>;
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
    this.head = Head.read(core.records);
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

  getRecord<T>(key: string): T | undefined {
    return (this.batch.records.get(key)?.value as T | undefined) ?? this.#core.records.get<T>(key);
  }

  putRecord(key: string, value: unknown, lifetimeMs?: number): void {
    const expiresMs = lifetimeMs === undefined ? undefined : this.#core.runtime.nowMs() + lifetimeMs;
    this.batch.records.set(key, { value, expiresMs });
  }

  /** A client's record changes with each of its pushes, so the head may be carrying it. */
  getClientRecord<T>(key: string): T | undefined {
    const held = this.batch.clientRecords.get(key) ?? this.head.carried.get(key);
    if (!held) return this.#core.records.get<T>(key);
    return held.expiresMs < this.#core.runtime.nowMs() ? undefined : (held.value as T);
  }

  putClientRecord(key: string, value: unknown, lifetimeMs: number): void {
    this.batch.clientRecords.set(key, { value, expiresMs: this.#core.runtime.nowMs() + lifetimeMs });
  }

  /** Changes jobs at once, outside any batch. */
  writeJobs(write: JobWrite): void {
    this.#transaction(() => {
      write(this.jobs);
      this.#alarm.update();
    });
  }

  /** Lets `work` change anything, in one transaction that nobody is told of. The batch must be empty. */
  rewrite(work: () => Totals): void {
    let { head } = this;
    this.#recentRows.clear();
    this.#transaction(() => {
      head = head.writeNext(this.#core.records, work(), new Map(), this.#core.runtime.nowMs());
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
      if (hasWritten || batch.records.size + batch.clientRecords.size + batch.jobWrites.length > 0)
        this.#write(batch, changes);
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
    let { head } = this;
    this.#transaction(() => {
      for (const change of changes) rows.write(change);
      for (const [key, { value, expiresMs }] of batch.records) records.put(key, value, expiresMs);
      for (const write of batch.jobWrites) write(this.jobs);
      if (batch.jobWrites.length > 0) this.#alarm.update();
      const nowMs = runtime.nowMs();
      if (batch.sequence !== head.sequence || batch.clientRecords.size > 0 || head.isSweepDue(nowMs))
        head = head.writeNext(records, batch, batch.clientRecords, nowMs);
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
    return {
      rows,
      records: new Map(),
      clientRecords: new Map(),
      jobWrites: [],
      listeners: [],
      sequence,
      liveBytes,
      heldBytes: 0,
    };
  }
}
