import type { Store } from "../store.ts";

const IDLE_MS = 60_000;

/**
 * Ends work that spans requests once its caller has gone quiet. The timer also keeps the store from
 * hibernating between those requests.
 */
export class Lease {
  readonly #store: Store;
  readonly #onExpired: () => void;
  readonly #idleMs: number;
  #cancel: (() => void) | undefined;

  constructor(store: Store, onExpired: () => void, idleMs = IDLE_MS) {
    this.#store = store;
    this.#onExpired = onExpired;
    this.#idleMs = idleMs;
    this.renew();
  }

  renew(): void {
    const { core, queue } = this.#store;
    this.release();
    this.#cancel = core.runtime.setTimer(() => queue.add({ run: this.#onExpired }), this.#idleMs);
  }

  release(): void {
    this.#cancel?.();
  }
}

export const WHY_LEASES_END = `the store restarted, or heard nothing of it for ${IDLE_MS / 1000} s`;
