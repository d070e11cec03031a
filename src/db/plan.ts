import type { Page } from "../schema/plan-types.ts";
import { fail } from "../values/errors.ts";
import { componentKey, KEY_END, keyAfter, textKey } from "../values/key-order.ts";
import { BY_ID, keyIn, narrow, rangePast, SORT_KEY_INDEX, wholeIndex } from "../values/key-range.ts";
import type { KeyRange, Segment } from "../values/key-range.ts";
import type { AnyRow, RowImage } from "../values/row-image.ts";
import { decodeCursor, encodeCursor } from "./cursor.ts";
import { attempt, checkCount, Readable } from "./readable.ts";
import type { Reader } from "./reader.ts";

interface PlanState {
  readonly range: KeyRange;
  /** The key of the prefix, and how many components it has. */
  readonly prefix: string;
  readonly prefixLength: number;
  readonly cursor?: string | undefined;
  readonly filters: readonly ((row: AnyRow) => unknown)[];
}

/** What `ctx.table(…).query()` returns. `schema/plan-types.ts` has its public types. */
export class QueryPlan extends Readable<AnyRow> {
  readonly #reader: Reader;
  readonly #state: PlanState;

  constructor(reader: Reader, state: PlanState) {
    super();
    this.#reader = reader;
    this.#state = state;
  }

  static over(reader: Reader, table: string): QueryPlan {
    return new QueryPlan(reader, { range: wholeIndex(table), prefix: "", prefixLength: 0, filters: [] });
  }

  withIndex(name: string, values: readonly unknown[] = []): QueryPlan {
    const { range } = this.#state;
    if (range.index !== BY_ID || range.lower !== "" || range.upper !== KEY_END) {
      fail("invalid_argument", "Call withIndex once, before range.");
    }
    const index = this.#reader.spec(range.table).indexes.find((each) => each.name === name);
    if (!index || name === SORT_KEY_INDEX) {
      fail(
        "invalid_argument",
        `The table "${range.table}" has no index "${name}". Declare it with .index().`,
      );
    }
    const { fields } = index;
    if (!Array.isArray(values) || values.length > fields.length) {
      fail("invalid_argument", `The prefix of "${name}" is an array of up to: ${fields.join(", ")}.`);
    }
    const prefix = values.map((value, position) => componentKey(value, fields[position]!)).join("");
    const indexed = { ...range, index: { name, fields }, lower: prefix, upper: prefix + KEY_END };
    return this.#with({ range: indexed, prefix, prefixLength: values.length });
  }

  range(bounds: { gt?: unknown; gte?: unknown; lt?: unknown; lte?: unknown }): QueryPlan {
    let { range } = this.#state;
    for (const [operator, value] of Object.entries(bounds)) {
      if (value === undefined) continue;
      const [start, end] = this.#keysEqualTo(value);
      if (operator === "gt") range = narrow(range, end, KEY_END);
      else if (operator === "gte") range = narrow(range, start, KEY_END);
      else if (operator === "lt") range = narrow(range, "", start);
      else if (operator === "lte") range = narrow(range, "", end);
      else fail("invalid_argument", `range takes gt, gte, lt and lte, not "${operator}".`);
    }
    return this.#with({ range });
  }

  order(direction: "asc" | "desc"): QueryPlan {
    if (direction !== "asc" && direction !== "desc") fail("invalid_argument", 'order takes "asc" or "desc".');
    return this.#with({ range: { ...this.#state.range, descending: direction === "desc" } });
  }

  limit(count: number): QueryPlan {
    return this.#with({ range: { ...this.#state.range, limit: checkCount(count, "limit") } });
  }

  after(cursor: string | null | undefined): QueryPlan {
    return this.#with({ cursor: cursor ?? undefined });
  }

  filter(keep: (row: AnyRow) => unknown): QueryPlan {
    return this.#with({ filters: [...this.#state.filters, keep] });
  }

  first(): Promise<AnyRow | null> {
    return attempt(() => [...this.#images(Math.min(this.#state.range.limit ?? 1, 1))][0]?.row ?? null);
  }

  count(): Promise<number> {
    return attempt(() => [...this.#images(this.#state.range.limit)].length);
  }

  page(): Promise<Page<AnyRow>> {
    return attempt(() => {
      const { range, cursor } = this.#state;
      const { limit = Infinity } = range;
      // One row more than asked for tells whether this page is the last.
      const found = [...this.#images(limit + 1)];
      const images = found.slice(0, limit);
      const last = images.at(-1);
      return {
        rows: images.map((image) => image.row),
        cursor: last ? encodeCursor(range, keyIn(range, last)) : (cursor ?? encodeCursor(range, undefined)),
        done: found.length <= limit,
      };
    });
  }

  override segments(): Segment[] | undefined {
    return this.#state.filters.length > 0 ? undefined : [{ range: this.#rangePastCursor() }];
  }

  protected override *items(): Generator<AnyRow, void> {
    for (const image of this.#images(this.#state.range.limit)) yield image.row;
  }

  *#images(limit = Infinity): Generator<RowImage, void> {
    const { filters } = this.#state;
    const range = this.#rangePastCursor();
    if (filters.length === 0 || limit === 0) return yield* this.#reader.walk({ ...range, limit });
    let wanted = limit;
    for (const image of this.#reader.walk({ ...range, limit: undefined }, limit)) {
      if (!filters.every((keep) => isKept(keep(image.row)))) continue;
      yield image;
      if (--wanted === 0) return;
    }
  }

  #rangePastCursor(): KeyRange {
    const { range, cursor } = this.#state;
    const key = cursor === undefined ? undefined : decodeCursor(range, cursor);
    return key === undefined ? range : rangePast(range, key);
  }

  /** The bounds of the keys whose next component is `value`. */
  #keysEqualTo(value: unknown): [start: string, end: string] {
    const { range, prefix, prefixLength } = this.#state;
    if (range.index === BY_ID && typeof value === "string") return [textKey(value), keyAfter(textKey(value))];
    const field = range.index.fields[prefixLength];
    if (field === undefined) {
      fail("invalid_argument", "range applies to the index field after the prefix, and there is none left.");
    }
    const start = prefix + componentKey(value, field);
    return [start, start + KEY_END];
  }

  #with(changes: Partial<PlanState>): QueryPlan {
    return new QueryPlan(this.#reader, { ...this.#state, ...changes });
  }
}

function isKept(verdict: unknown): boolean {
  if (!(verdict instanceof Promise)) return Boolean(verdict);
  return fail("invalid_argument", "A filter cannot be async: every row would pass. Use for await instead.");
}
