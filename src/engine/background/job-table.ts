import type { Json } from "../../values/value.ts";
import type { WireError } from "../../values/wire-error.ts";
import type { Sql } from "../host.ts";

export interface NewJob {
  /** Also its `invocationId`'s source, so that is stable over retries. */
  id: string;
  key?: string | undefined;
  path: string;
  args: Json;
  runAtMs: number;
  /** Set on the standing row of a cron, which makes a job each time that it is due. */
  cron?: string | undefined;
}

export interface Job extends NewJob {
  attempts: number;
}

const KEPT_FAILED_JOBS = 1000;
const NOT_HELD_BACK = "(cron IS NOT NULL OR path NOT IN (SELECT value FROM json_each(?)))";

/** Waiting jobs, and failed ones, which have no time. */
export class JobTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  add({ id, key, path, args, runAtMs, cron }: NewJob): void {
    this.#sql.run(
      "INSERT OR REPLACE INTO tidewire_jobs (id, key, path, args, run_at_ms, cron) VALUES (?, ?, ?, ?, ?, ?)",
      id,
      key ?? null,
      path,
      JSON.stringify(args),
      runAtMs,
      cron ?? null,
    );
  }

  cancel(key: string): void {
    this.#sql.run("DELETE FROM tidewire_jobs WHERE key = ?", key);
  }

  delete(id: string): void {
    this.#sql.run("DELETE FROM tidewire_jobs WHERE id = ?", id);
  }

  earliestMs(): number | undefined {
    return this.#sql.run<[number | null]>("SELECT min(run_at_ms) FROM tidewire_jobs")[0]?.[0] ?? undefined;
  }

  /** Like `earliestMs`, without the jobs of these functions. */
  earliestExceptMs(paths: string[]): number | undefined {
    return this.#sql.run<[number]>(
      `SELECT run_at_ms FROM tidewire_jobs WHERE run_at_ms IS NOT NULL AND ${NOT_HELD_BACK} ORDER BY run_at_ms LIMIT 1`,
      JSON.stringify(paths),
    )[0]?.[0];
  }

  firstDue(nowMs: number, exceptPaths: string[]): Job | undefined {
    const [row] = this.#sql.run<[string, string, string, number, string | null, number]>(
      `SELECT id, path, args, run_at_ms, cron, attempts FROM tidewire_jobs
       WHERE run_at_ms <= ? AND ${NOT_HELD_BACK} ORDER BY run_at_ms, rowid LIMIT 1`,
      nowMs,
      JSON.stringify(exceptPaths),
    );
    if (!row) return undefined;
    const [id, path, args, runAtMs, cron, attempts] = row;
    return { id, path, args: JSON.parse(args) as Json, runAtMs, cron: cron ?? undefined, attempts };
  }

  /** The standing rows whose id starts so, each as the text of its schedule, path and arguments. */
  describeCrons(idPrefix: string): Map<string, string> {
    const rows = this.#sql.run<[string, string, string, string]>(
      "SELECT id, cron, path, args FROM tidewire_jobs WHERE id >= ? AND id < ?",
      idPrefix,
      `${idPrefix}\u{10ffff}`,
    );
    return new Map(rows.map(([id, ...description]) => [id, JSON.stringify(description)]));
  }

  reschedule(id: string, runAtMs: number, attempts: number, error?: WireError): void {
    this.#sql.run(
      "UPDATE tidewire_jobs SET run_at_ms = ?, attempts = ?, error = coalesce(?, error) WHERE id = ?",
      runAtMs,
      attempts,
      error ? errorText(error) : null,
      id,
    );
  }

  fail(id: string, attempts: number, error: WireError): void {
    this.#sql.run(
      "UPDATE tidewire_jobs SET run_at_ms = NULL, key = NULL, attempts = ?, error = ? WHERE id = ?",
      attempts,
      errorText(error),
      id,
    );
    this.#sql.run(
      `DELETE FROM tidewire_jobs WHERE rowid IN (
         SELECT rowid FROM tidewire_jobs WHERE run_at_ms IS NULL ORDER BY rowid DESC LIMIT -1 OFFSET ?)`,
      KEPT_FAILED_JOBS,
    );
  }
}

/** Shares a row with up to 1 MiB of arguments, so it is kept short. The log has all of it. */
function errorText({ code, message }: WireError): string {
  return JSON.stringify({ code, message: message.slice(0, 4096) });
}
