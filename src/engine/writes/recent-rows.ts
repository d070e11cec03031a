import type { RowSource } from "../../db/row-source.ts";
import { RowMap } from "../../values/collections.ts";
import type { KeyRange } from "../../values/key-range.ts";
import { RowImage, type RowChange } from "../../values/row-image.ts";

/** Roughly what holding a row costs besides its id and text. */
const ROW_OVERHEAD_BYTES = 160;

/** Text only, since a parsed row takes several times the room. */
type HeldRow = [sequence: number, createdMs: number, updatedMs: number, text: string];

function heldBytes(id: string, row: HeldRow | undefined): number {
  return row ? id.length + row[3].length + ROW_OVERHEAD_BYTES : 0;
}

/**
 * The committed rows as mutations read them. A row that was just written is the likeliest to be written
 * again, so those are kept, which spares a statement. Whoever changes rows must call `committed` or `clear`.
 */
export class RecentRows implements RowSource {
  readonly #source: RowSource;
  readonly #capacityBytes: number;
  readonly #rows = new RowMap<HeldRow>();
  #usedBytes = 0;

  constructor(source: RowSource, capacityBytes: number) {
    this.#source = source;
    this.#capacityBytes = capacityBytes;
  }

  get(table: string, id: string): RowImage | undefined {
    const row = this.#rows.get(table, id);
    return row ? new RowImage(id, row[0], row[1], row[2], row[3]) : this.#source.get(table, id);
  }

  read(range: KeyRange, count: number): RowImage[] {
    return this.#source.read(range, count);
  }

  committed(changes: readonly RowChange[]): void {
    for (const { table, id, after } of changes) {
      const row: HeldRow | undefined = after && [
        after.sequence,
        after.createdMs,
        after.updatedMs,
        after.text,
      ];
      this.#usedBytes += heldBytes(id, row) - heldBytes(id, this.#rows.get(table, id));
      if (row) this.#rows.set(table, id, row);
      else this.#rows.delete(table, id);
    }
    // Starting afresh costs one read for each row in use, and no bookkeeping on every write.
    if (this.#usedBytes > this.#capacityBytes) this.clear();
  }

  clear(): void {
    this.#rows.tables.clear();
    this.#usedBytes = 0;
  }
}
