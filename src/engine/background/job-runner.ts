import type { Result } from "../../protocol/messages.ts";
import { backoffMs } from "../../values/runtime.ts";
import type { WireError } from "../../values/wire-error.ts";
import type { Actions } from "../actions.ts";
import type { Core } from "../core.ts";
import type { Committer } from "../writes/committer.ts";
import { KEEPS_RESETTING, MAX_RECORDED_ATTEMPTS, mutate } from "../writes/mutate.ts";
import type { BackgroundWork } from "./alarm.ts";
import { nextCronMs } from "./crons.ts";
import type { Job, JobTable } from "./job-table.ts";

const JOBS_PER_STEP = 100;
/** Clients wait while a step runs, so one that has written this much leaves the rest to the next alarm. */
const ROWS_PER_STEP = 500;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 3_600_000;
/** A job that was this late when the store woke may be what reset it. */
const SUSPECT_LATENESS_MS = 500;

/** Runs due jobs: a mutation exactly once, an action at least once. */
export class JobRunner implements BackgroundWork {
  readonly #core: Core;
  readonly #committer: Committer;
  readonly #jobs: JobTable;
  readonly #actions: Actions;
  readonly #actionPaths: string[];
  /** By when every running action has passed its deadline. */
  #poolFreeAtMs = 0;
  #stepRowsWritten = 0;

  constructor(core: Core, committer: Committer, actions: Actions) {
    this.#core = core;
    this.#committer = committer;
    this.#jobs = committer.jobs;
    this.#actions = actions;
    this.#actionPaths = [...core.app.registry.byPath].flatMap(([path, { kind }]) =>
      kind === "action" ? path : [],
    );
  }

  /** While the pool is full, action jobs wait unwritten; the next to finish sets the alarm for them. */
  dueAtMs(): number | undefined {
    if (!this.#actions.isFull) return this.#jobs.earliestMs();
    return Math.min(this.#jobs.earliestExceptMs(this.#actionPaths) ?? Infinity, this.#poolFreeAtMs);
  }

  async step(isRetry: boolean): Promise<void> {
    const { app, runtime } = this.#core;
    this.#stepRowsWritten = 0;
    for (let count = 0; count < JOBS_PER_STEP && this.#stepRowsWritten < ROWS_PER_STEP; count++) {
      // Each job is chosen after the one before has committed, since that one may have cancelled it.
      const job = this.#jobs.firstDue(runtime.nowMs(), this.#actions.isFull ? this.#actionPaths : []);
      if (!job) return;
      if (job.cron !== undefined) this.#tick(job, job.cron);
      else if (app.registry.byPath.get(job.path)?.kind === "action") this.#startAction(job);
      else await this.#runMutation(job, isRetry);
    }
  }

  /** Times that were missed while the store could not run count as one. */
  #tick(standing: Job, schedule: string): void {
    const { runtime, sql } = this.#core;
    const nextMs = nextCronMs(schedule, runtime.nowMs());
    sql.transaction(() => {
      this.#jobs.add({ ...standing, id: runtime.randomId(), cron: undefined });
      if (nextMs === undefined) this.#jobs.delete(standing.id);
      else this.#jobs.reschedule(standing.id, nextMs, 0);
    });
  }

  async #runMutation(job: Job, isRetry: boolean): Promise<void> {
    const { runtime, host } = this.#core;
    if (job.attempts >= MAX_RECORDED_ATTEMPTS) return this.#fail(job, job.attempts, KEEPS_RESETTING);
    // Waking sets an overdue alarm afresh, and then the platform no longer calls it a retry.
    if (isRetry || job.runAtMs < this.#core.wokeAtMs - SUSPECT_LATENESS_MS) {
      this.#jobs.reschedule(job.id, job.runAtMs, job.attempts + 1);
      await host.sync();
    }
    const result = await mutate(this.#core, this.#committer, {
      path: job.path,
      args: job.args,
      principal: null,
      trusted: true,
      invocation: this.#committer.invocation(null, job.id),
    });
    if (result === "retry")
      return this.#jobs.reschedule(job.id, runtime.nowMs() + FIRST_RETRY_MS, job.attempts);
    if ("error" in result) return this.#fail(job, job.attempts + 1, result.error);
    this.#stepRowsWritten += this.#committer.batch.rows.list().length;
    this.#committer.batch.jobWrites.unshift((jobs) => jobs.delete(job.id));
    if (this.#committer.commit()) return;
    this.#jobs.reschedule(job.id, runtime.nowMs() + FIRST_RETRY_MS, job.attempts);
  }

  #startAction(job: Job): void {
    const { runtime, limits } = this.#core;
    if (job.attempts >= limits.jobAttempts) return this.#fail(job, job.attempts, KEEPS_RESETTING);
    const attempts = job.attempts + 1;
    this.#poolFreeAtMs = runtime.nowMs() + limits.actionMs + FIRST_RETRY_MS;
    const retryMs = backoffMs(runtime, job.attempts, 2 * FIRST_RETRY_MS, LONGEST_RETRY_MS);
    // If the store is reset meanwhile, the job comes due again once its deadline has passed.
    this.#jobs.reschedule(job.id, runtime.nowMs() + limits.actionMs + retryMs, attempts);
    const settle = (result: Result): void =>
      this.#committer.writeJobs((jobs) => {
        if ("value" in result) jobs.delete(job.id);
        else if (attempts >= limits.jobAttempts) this.#fail(job, attempts, result.error);
        else jobs.reschedule(job.id, runtime.nowMs() + retryMs, attempts, result.error);
      });
    const { path, args } = job;
    this.#actions
      .run({ path, args, principal: null, trusted: true }, job.id)
      .then(settle)
      .catch((error: unknown) => this.#core.report(error, path));
  }

  #fail({ id, path }: Job, attempts: number, error: WireError): void {
    this.#jobs.fail(id, attempts, error);
    this.#core.warn("job_failed", {
      source: path,
      jobId: id,
      attempts,
      code: error.code,
      message: error.message,
    });
  }
}
