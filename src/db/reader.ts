import { tableSpec, type Schema } from "../schema/schema.ts";
import type { TableSpec } from "../schema/table.ts";
import { RowMap } from "../values/collections.ts";
import { fail, TidewireError } from "../values/errors.ts";
import { keyIn, rangePast, rangeThrough, wholeIndex, type KeyRange } from "../values/key-range.ts";
import { exceeded, type Limits } from "../values/limits.ts";
import type { RowImage } from "../values/row-image.ts";
import type { ReadKey } from "./read-keys.ts";
import { FIRST_PAGE_ROWS, nextPageRows, type RowSource } from "./row-source.ts";

export interface SearchOptions {
  filter?: Record<string, unknown>;
  limit?: number;
}

export interface ReaderOptions {
  schema: Schema;
  limits: Limits;
  source: RowSource;
  /** The limit on rows read. Without one, dependencies are not bounded either. */
  rowLimit?: "queryRowsRead" | "mutationRowsRead" | undefined;
  search?: ((table: string, index: string, text: string, options: SearchOptions) => RowImage[]) | undefined;
  assertReadable?: (range: KeyRange) => void;
  /** For readers that nothing will match against, so that a long one holds no memory. */
  untracked?: boolean;
  /** Nothing awaits a call that outlives its handler, so the error alone would reach nobody. */
  onLateUse?: (error: TidewireError) => void;
}

/** The reads of one run of a handler: it serves them, bounds them and records their keys. */
export class Reader {
  readonly keys: ReadKey[] = [];
  readonly limits: Limits;
  rowsRead = 0;
  /** Rises when buffered rows go out of date. */
  protected writeCount = 0;
  protected source: RowSource;
  readonly #options: ReaderOptions;
  readonly #rowsSeen = new RowMap<true>();
  #closed = false;

  constructor(options: ReaderOptions) {
    this.#options = options;
    this.limits = options.limits;
    this.source = options.source;
  }

  close(): void {
    this.#closed = true;
  }

  assertOpen(): void {
    if (!this.#closed) return;
    const error = new TidewireError(
      "context_closed",
      "ctx was used after its handler finished. Await every call before returning.",
    );
    this.#options.onLateUse?.(error);
    throw error;
  }

  spec(table: string): TableSpec {
    return tableSpec(this.#options.schema, table);
  }

  get(table: string, id: string): RowImage | undefined {
    this.#count(1);
    return this.peek(table, id);
  }

  /** A read that does not count towards the limit, for writes, which have their own. */
  protected peek(table: string, id: string): RowImage | undefined {
    this.assertOpen();
    if (!this.#options.untracked && !this.#rowsSeen.get(table, id)) {
      this.#rowsSeen.set(table, id, true);
      this.depend({ table, id });
    }
    return this.source.get(table, id);
  }

  /**
   * The rows of a range, up to its limit. A walk that stops early depends only on the stretch that it
   * covered, since a row beyond it can matter only after a change inside it.
   */
  *walk(range: KeyRange, firstPageRows = FIRST_PAGE_ROWS): Generator<RowImage, void> {
    this.assertOpen();
    let wanted = range.limit ?? Infinity;
    if (wanted === 0 || range.lower >= range.upper) return;
    // Recorded first and narrowed last, so that a walk that fails or is abandoned errs on the wide side.
    const slot = this.depend(range);
    this.#options.assertReadable?.(range);
    let last: RowImage | undefined;
    let reachedEnd = false;
    try {
      for (let pageRows = Math.min(firstPageRows, FIRST_PAGE_ROWS); wanted > 0 && !reachedEnd;) {
        const writesBefore = this.writeCount;
        const asked = Math.min(wanted, pageRows);
        const page = this.source.read(last ? rangePast(range, keyIn(range, last)) : range, asked);
        for (const image of page) {
          last = image;
          wanted--;
          this.#count(1);
          yield image;
          this.assertOpen();
          if (this.writeCount !== writesBefore) break;
        }
        const wrote = this.writeCount !== writesBefore;
        reachedEnd = !wrote && page.length < asked;
        pageRows = wrote ? 1 : nextPageRows(page);
      }
    } finally {
      if (last && !reachedEnd && slot >= 0) this.keys[slot] = rangeThrough(range, keyIn(range, last));
    }
  }

  search(table: string, index: string, text: string, options: SearchOptions = {}): RowImage[] {
    this.assertOpen();
    const { search } = this.#options;
    if (!search)
      fail("invalid_argument", "search works only in server queries and actions. Move it to a query.");
    this.depend(wholeIndex(table));
    if ((options.limit ?? 0) > this.limits.queryRowsRead)
      exceeded("queryRowsRead", this.limits, "The search's limit", "Ask for fewer rows.");
    const found = search(table, index, text, options);
    this.#count(found.length);
    return found;
  }

  /** Returns the key's place in `keys`, or -1 if it is not recorded. */
  depend(key: ReadKey): number {
    if (this.#options.untracked) return -1;
    if (this.#options.rowLimit === "queryRowsRead" && this.keys.length >= this.limits.queryDependencies) {
      exceeded("queryDependencies", this.limits, "The query", "Read a range instead of many single rows.");
    }
    return this.keys.push(key) - 1;
  }

  #count(rows: number): void {
    const { rowLimit } = this.#options;
    this.rowsRead += rows;
    if (rowLimit && this.rowsRead > this.limits[rowLimit]) {
      exceeded(
        rowLimit,
        this.limits,
        "The number of rows read",
        "Use an index, add a limit, or return a view.",
      );
    }
  }
}
