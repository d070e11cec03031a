import type { Core } from "../core.ts";

/** Work that goes on without a caller. It holds no timer, so the store can sleep between steps. */
export interface BackgroundWork {
  /** When the next step is due, from what is stored; `undefined` if there is none. */
  dueAtMs(): number | undefined;
  /** One bounded step, run as a task. `isRetry` means that the last alarm did not finish. */
  step(isRetry: boolean): void | Promise<void>;
}

/** Keeps the store's one alarm set to the earliest due work. */
export class Alarm {
  readonly work: BackgroundWork[] = [];
  readonly #core: Core;
  /** `null` when it is not known. */
  #setForMs: number | undefined | null = null;

  constructor(core: Core) {
    this.#core = core;
  }

  /** Setting the alarm is billed, so on waking it is taken to be as it was left, unless it is overdue. */
  assumeSet(): void {
    const dueAtMs = this.#dueAtMs();
    this.#setForMs = dueAtMs !== undefined && dueAtMs <= this.#core.runtime.nowMs() ? null : dueAtMs;
  }

  /** Call when the alarm has fired, or a transaction that set it has rolled back. */
  forget(): void {
    this.#setForMs = null;
  }

  /** Call inside the transaction that changes what is due. */
  update(): void {
    const dueAtMs = this.#dueAtMs();
    if (dueAtMs === this.#setForMs) return;
    this.#core.host.setAlarm(
      dueAtMs === undefined ? undefined : Math.max(dueAtMs, this.#core.runtime.nowMs()),
    );
    this.#setForMs = dueAtMs;
  }

  #dueAtMs(): number | undefined {
    const earliestMs = Math.min(...this.work.map((work) => work.dueAtMs() ?? Infinity));
    return earliestMs === Infinity ? undefined : earliestMs;
  }
}
