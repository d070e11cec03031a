import { TidewireError } from "../values/errors.ts";
import type { Runtime } from "../values/runtime.ts";

/**
 * Runs handlers one at a time and fails any that waits on more than the database. Database calls settle
 * in microtasks, so a timer that fires while a handler is unfinished proves that it awaited I/O.
 */
export class IoGuard {
  readonly #runtime: Runtime;
  #cancelTimer: (() => void) | undefined;
  #interrupt: ((error: TidewireError) => void) | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  run(handler: () => unknown): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#interrupt = reject;
      // One timer serves every handler of this turn of the event loop.
      this.#cancelTimer ??= this.#runtime.setTimer(() => this.#expire(), 0);
      Promise.resolve(handler()).then(resolve, reject);
    });
  }

  /** Call when no handler is running, so that no timer outlives the work. */
  rest(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
  }

  #expire(): void {
    this.#cancelTimer = undefined;
    this.#interrupt?.(
      new TidewireError(
        "io_not_allowed",
        "Queries and mutations may await only the database. Move timers and network calls into an action.",
      ),
    );
  }
}
