import type { EntryKey, ScanOptions } from "../schema/plan-types.ts";
import type { TableSpec } from "../schema/table.ts";
import { fail } from "../values/errors.ts";
import { componentKey, KEY_END, keyAfter, stringPrefixKey, textKey } from "../values/key-order.ts";
import { fieldAt, narrow, rangePast, reversed, SORT_KEY_INDEX, wholeIndex } from "../values/key-range.ts";
import type { KeyRange, Segment } from "../values/key-range.ts";
import type { AnyRow } from "../values/row-image.ts";
import { checkCount, Readable } from "./readable.ts";
import type { Reader } from "./reader.ts";

function sortFieldOf(spec: TableSpec): string | undefined {
  return spec.indexes.find(({ name }) => name === SORT_KEY_INDEX)?.fields[0];
}

export function entryKeyOf(spec: TableSpec, row: AnyRow): EntryKey {
  const field = sortFieldOf(spec);
  const sortKey = field === undefined ? undefined : fieldAt(row, field);
  return typeof sortKey === "string" && sortKey !== "" ? { itemKey: row.id, sortKey } : { itemKey: row.id };
}

function checkOptions({ prefix, exactSortKey, cursor, limit, aroundCursor }: ScanOptions): void {
  const refuse = (problem: string): never => fail("invalid_argument", `scan: ${problem}.`);
  // A string has neither field, so it would select every row.
  if (typeof prefix === "string") refuse("prefix is { sortKey?, itemKey? }");
  if (exactSortKey !== undefined && prefix?.sortKey !== undefined) {
    refuse("give exactSortKey or prefix.sortKey, not both");
  }
  const isEntryKey = typeof cursor === "object" && typeof cursor?.itemKey === "string";
  if (cursor !== undefined && cursor !== "$first" && cursor !== "$last" && !isEntryKey) {
    refuse('cursor is { itemKey, sortKey? }, "$first" or "$last"');
  }
  if (limit !== undefined) checkCount(limit, "scan: limit");
  if (!aroundCursor) return;
  if (limit !== undefined) refuse("give limit or aroundCursor, not both");
  if (cursor === undefined) refuse("aroundCursor needs a cursor");
  checkCount(aroundCursor.before, "scan: aroundCursor.before");
  checkCount(aroundCursor.after, "scan: aroundCursor.after");
}

/** The rows that the prefixes select. Without a sort key every row's is `""`, so id order serves. */
function selectedRange(table: string, sortField: string | undefined, options: ScanOptions): KeyRange {
  const { prefix: { sortKey: sortPrefix = "", itemKey: idPrefix = "" } = {}, exactSortKey } = options;
  const startingWith = (range: KeyRange, start: string): KeyRange => narrow(range, start, start + KEY_END);
  if (sortField === undefined) {
    const all = wholeIndex(table);
    return sortPrefix || exactSortKey ? narrow(all, "", "") : startingWith(all, textKey(idPrefix));
  }
  const all = wholeIndex(table, { name: SORT_KEY_INDEX, fields: [sortField] });
  if (exactSortKey !== undefined)
    return startingWith(all, componentKey(exactSortKey, sortField) + textKey(idPrefix));
  return { ...startingWith(all, stringPrefixKey(sortPrefix)), idPrefix: idPrefix || undefined };
}

function cursorKey(sortField: string | undefined, cursor: NonNullable<ScanOptions["cursor"]>): string {
  if (typeof cursor === "string") return cursor === "$first" ? "" : KEY_END;
  const { sortKey = "", itemKey } = cursor;
  if (sortField !== undefined) return componentKey(sortKey, sortField) + textKey(itemKey);
  return sortKey === "" ? textKey(itemKey) : KEY_END;
}

export function scanSegments(table: string, spec: TableSpec, options: ScanOptions): Segment[] {
  checkOptions(options);
  const { cursor, limit, reverse = false, aroundCursor } = options;
  const sortField = sortFieldOf(spec);
  const range = { ...selectedRange(table, sortField, options), descending: reverse, limit };
  if (cursor === undefined) return [{ range }];
  const key = cursorKey(sortField, cursor);
  if (!aroundCursor) return [{ range: rangePast(range, key) }];
  // `before` and `after` follow the scan's direction, as the cursor does.
  return [
    { range: { ...rangePast(reversed(range), key), limit: aroundCursor.before }, flipped: true },
    { range: narrow(range, key, keyAfter(key)) },
    { range: { ...rangePast(range, key), limit: aroundCursor.after } },
  ];
}

/** The rows of some segments, in the order in which they are shown. */
export function* readSegments(reader: Reader, segments: Segment[]): Generator<AnyRow, void> {
  for (const { range, flipped } of segments) {
    const images = reader.walk(range);
    for (const image of flipped ? [...images].reverse() : images) yield image.row;
  }
}

/** What `ctx.table(…).scan()` returns. `schema/plan-types.ts` has its public types. */
export class Scan<T = AnyRow> extends Readable<T> {
  readonly #reader: Reader;
  readonly #spec: TableSpec;
  readonly #segments: Segment[];
  readonly #project: ((row: AnyRow) => T) | undefined;

  constructor(reader: Reader, spec: TableSpec, segments: Segment[], project?: (row: AnyRow) => T) {
    super();
    this.#reader = reader;
    this.#spec = spec;
    this.#segments = segments;
    this.#project = project;
  }

  values(): Scan {
    return new Scan(this.#reader, this.#spec, this.#segments);
  }

  entries(): Scan<[EntryKey, AnyRow]> {
    return new Scan(this.#reader, this.#spec, this.#segments, (row) => [entryKeyOf(this.#spec, row), row]);
  }

  keys(): Scan<EntryKey> {
    return new Scan(this.#reader, this.#spec, this.#segments, (row) => entryKeyOf(this.#spec, row));
  }

  override segments(): Segment[] | undefined {
    return this.#project ? undefined : this.#segments;
  }

  protected override *items(): Generator<T, void> {
    for (const row of readSegments(this.#reader, this.#segments)) {
      yield this.#project ? this.#project(row) : (row as T);
    }
  }
}
