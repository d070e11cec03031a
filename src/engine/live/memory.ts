import type { History } from "./history.ts";
import { MemoryPool } from "./memory-pool.ts";

/** The store's memory budget. Local workerd enforces none, so everything that can grow is counted here. */
export class Memory {
  readonly values: MemoryPool<{ forgetValue(): void }>;
  readonly snapshots: MemoryPool<{ forgetValue(): void }>;
  readonly histories: MemoryPool<History>;
  readonly frameCapacityBytes: number;
  /** Sent, and asked about, but not yet acknowledged. */
  frameBytes = 0;
  /** Subscriptions cannot be made again from the disk, so they have a limit of their own. */
  subscriptionBytes = 0;

  constructor(budgetBytes: number) {
    this.values = new MemoryPool(budgetBytes / 4, (owner) => owner.forgetValue());
    this.snapshots = new MemoryPool(budgetBytes / 12, (owner) => owner.forgetValue());
    this.histories = new MemoryPool(budgetBytes / 6, (history) => history.clear());
    // A twelfth is left for frames too recent to have been asked about, and one for recently written rows.
    this.frameCapacityBytes = budgetBytes / 3;
  }

  get usedBytes(): number {
    return this.values.usedBytes + this.snapshots.usedBytes + this.histories.usedBytes + this.frameBytes;
  }

  /** Call at the end of a round. */
  trim(): void {
    this.values.shrinkTo();
    this.snapshots.shrinkTo(0);
    this.histories.shrinkTo();
  }
}
