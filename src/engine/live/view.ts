import { walk, type RowSource } from "../../db/row-source.ts";
import { rowOperationText } from "../../protocol/row-operations.ts";
import { Digest } from "../../values/digest.ts";
import { keyIn, narrow, rangeHolds, rangeThrough, reversed, viewIdOf } from "../../values/key-range.ts";
import type { KeyRange } from "../../values/key-range.ts";
import { KEY_END } from "../../values/key-order.ts";
import type { RowChange, RowImage } from "../../values/row-image.ts";
import { utf8Length } from "../../values/text.ts";
import { History } from "./history.ts";
import type { Memory } from "./memory.ts";
import { netOperations } from "./net-operations.ts";

export interface ViewListener {
  viewChanged(view: View, previousDigest: string): void;
}

type Transition = { id: string; before: RowImage | undefined; after: RowImage | undefined };

/** A range kept current from the images of written rows. It holds no rows, only their count and digest. */
export class View {
  readonly id: string;
  readonly range: KeyRange;
  readonly history: History;
  readonly listeners = new Set<ViewListener>();
  /** The part of the range that holds the rows: all of it, unless the view is full. */
  stretch: KeyRange;
  rowCount = 0;
  bytes = 0;
  readonly #source: RowSource;
  readonly #memory: Memory;
  #sum = new Digest();
  /** `undefined` until the rows have been read once. */
  #digest: string | undefined;
  #snapshot: string | undefined;

  constructor(range: KeyRange, source: RowSource, memory: Memory) {
    this.id = viewIdOf(range);
    this.range = this.stretch = range;
    this.history = new History(memory.histories, netOperations);
    this.#source = source;
    this.#memory = memory;
  }

  get isLoaded(): boolean {
    return this.#digest !== undefined;
  }

  /** Only once loaded. */
  get digest(): string {
    return this.#digest as string;
  }

  /** Reads the rows for the first time. `check` may throw to stop that, which leaves the view unloaded. */
  load(check?: () => void): void {
    this.#sum = new Digest();
    this.rowCount = this.bytes = 0;
    const texts: string[] = [];
    let last: RowImage | undefined;
    for (last of walk(this.#source, this.range)) {
      texts.push(this.#count(last, 1));
      check?.();
    }
    this.#cover(last);
    this.#digest = this.#sum.toString();
    this.#keepSnapshot(texts);
  }

  /** The rows as wire text, joined by commas. Made once for every socket that needs it in a round. */
  snapshot(): string {
    return (
      this.#snapshot ??
      this.#keepSnapshot(Array.from(walk(this.#source, this.range), (row) => row.wireText()))
    );
  }

  /** Like `snapshot`, without the rows in `part`. */
  rowsOutside(part: KeyRange): string {
    return [narrow(this.stretch, "", part.lower), narrow(this.stretch, part.upper, KEY_END)]
      .flatMap((range) => Array.from(walk(this.#source, range), (row) => row.wireText()))
      .join(",");
  }

  forgetValue(): void {
    this.#snapshot = undefined;
    this.#memory.snapshots.release(this);
  }

  /** Call once `changes` are in the source. */
  apply(changes: readonly RowChange[]): void {
    const transitions = new Map<string, Transition>();
    for (const { id, before, after } of changes) {
      transitions.set(id, {
        id,
        before: rangeHolds(this.stretch, before) ? before : undefined,
        after: rangeHolds(this.stretch, after) ? after : undefined,
      });
    }
    this.#fitToLimit(transitions);
    const operations: string[] = [];
    for (const transition of transitions.values()) {
      const { before, after } = transition;
      if (before) this.#count(before, -1);
      if (after) this.#count(after, 1);
      // A row that was deleted and made again leaves and enters, as `netOperations` needs.
      if (before && after && before.createdMs !== after.createdMs) operations.push(JSON.stringify(after.id));
      if (before || after) operations.push(rowOperationText(transition));
    }
    if (operations.length === 0) return;
    const previous = this.digest;
    this.#digest = this.#sum.toString();
    this.forgetValue();
    this.history.add(previous, operations.join(","));
    for (const listener of this.listeners) listener.viewChanged(this, previous);
  }

  /** Drops the rows that were pushed out of a full window, or reads the ones that now fill it. */
  #fitToLimit(transitions: Map<string, Transition>): void {
    const { range, stretch } = this;
    const { limit = Infinity } = range;
    let count = this.rowCount;
    for (const { before, after } of transitions.values()) count += (after ? 1 : 0) - (before ? 1 : 0);
    const wasFull = stretch !== range;
    if (count > limit || (count === limit && !wasFull)) {
      const tail = this.#source.read(reversed(stretch), count - limit + 1);
      this.#cover(tail.pop(), limit);
      for (const row of tail) {
        const before = transitions.has(row.id) ? transitions.get(row.id)!.before : row;
        transitions.set(row.id, { id: row.id, before, after: undefined });
      }
    } else if (count < limit && wasFull) {
      const beyond = range.descending
        ? { ...range, upper: stretch.lower }
        : { ...range, lower: stretch.upper };
      const refill = this.#source.read(beyond, limit - count);
      this.#cover(refill.at(-1), count + refill.length);
      for (const row of refill)
        transitions.set(row.id, { id: row.id, before: transitions.get(row.id)?.before, after: row });
    }
  }

  #cover(last: RowImage | undefined, rowCount = this.rowCount): void {
    const { range } = this;
    if (range.limit === 0) this.stretch = { ...range, upper: range.lower };
    else this.stretch = last && rowCount === range.limit ? rangeThrough(range, keyIn(range, last)) : range;
  }

  #count(row: RowImage, sign: 1 | -1): string {
    const text = row.wireText();
    this.#sum.add(text, sign);
    this.rowCount += sign;
    this.bytes += sign * utf8Length(text);
    return text;
  }

  #keepSnapshot(texts: string[]): string {
    const snapshot = texts.join(",");
    this.#memory.snapshots.hold(this, snapshot.length);
    return (this.#snapshot = snapshot);
  }
}
