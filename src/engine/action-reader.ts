import type { CallWatch } from "../db/call-watch.ts";
import { Reader, type ReaderOptions } from "../db/reader.ts";
import { fail } from "../values/errors.ts";
import type { RowChange } from "../values/row-image.ts";
import type { Allowance } from "./memory/allowance.ts";

/**
 * An action's reads. It may walk a table of any size, so bytes are bounded for each call and not for the run.
 * Actions run side by side, so each also counts its largest call against an allowance that they all share.
 */
export class ActionReader extends Reader {
  readonly #calls: CallWatch;
  readonly #allowance: Allowance;
  readonly #afterCall: () => void;
  #countedBytes = 0;
  /** What its loops must remember of the rows that have been written under them. */
  #loopBytes = 0;

  constructor(options: ReaderOptions, calls: CallWatch, allowance: Allowance, afterCall: () => void) {
    super({ ...options, untracked: true }, calls);
    this.#calls = calls;
    this.#allowance = allowance;
    this.#afterCall = afterCall;
  }

  override serve<T>(work: () => T): Promise<T> {
    this.heldBytes = this.#loopBytes;
    return this.#calls.serve(work, this.#afterCall);
  }

  readonly noteCommit = (changes: readonly RowChange[]): void => {
    for (const change of changes) this.#loopBytes += this.noteWrite(change);
  };

  release(): void {
    this.#allowance.add(-this.#countedBytes);
    this.#countedBytes = 0;
  }

  protected override hold(bytes: number): void {
    if ((this.heldBytes += bytes) > this.limits.readBytes) this.refuseBytes();
    const moreBytes = this.heldBytes - this.#countedBytes;
    if (moreBytes <= 0) return;
    if (!this.#allowance.hasRoomFor(moreBytes))
      fail(
        "rate_limited",
        "The running actions together hold more rows than the limit readBytes. Try again.",
      );
    this.#allowance.add(moreBytes);
    this.#countedBytes += moreBytes;
  }
}
