import { keyIn, rangePast, type KeyRange } from "../values/key-range.ts";
import type { RowImage } from "../values/row-image.ts";

/** Where rows come from: SQLite, the client's replica, or buffered writes over either. */
export interface RowSource {
  get(table: string, id: string): RowImage | undefined;
  /** The first `count` rows of the range, or all if it has fewer. The range's own limit is ignored. */
  read(range: KeyRange, count: number): RowImage[];
}

export const PAGE_ROWS = 256;
/** Few enough to fit in memory even if each has the largest size allowed. */
export const FIRST_PAGE_ROWS = 32;
const PAGE_CHARS = 2 ** 23;

/** How many rows to read after this page, taking them to be as large as its largest. */
export function nextPageRows(page: RowImage[]): number {
  const largestChars = page.reduce((most, { heldChars }) => Math.max(most, heldChars), 1);
  return Math.min(page.length * 8, PAGE_ROWS, Math.ceil(PAGE_CHARS / largestChars));
}

/** Every row of a range up to its limit, read a page at a time. */
export function* walk(source: RowSource, range: KeyRange, mostPageRows = PAGE_ROWS): Generator<RowImage> {
  let rest = range;
  let pageRows = Math.min(FIRST_PAGE_ROWS, mostPageRows);
  for (let wanted = range.limit ?? Infinity; wanted > 0;) {
    const page = source.read(rest, Math.min(wanted, pageRows));
    yield* page;
    if (page.length < pageRows || wanted === pageRows) return;
    rest = rangePast(rest, keyIn(rest, page.at(-1) as RowImage));
    wanted -= pageRows;
    pageRows = Math.min(nextPageRows(page), mostPageRows);
  }
}
