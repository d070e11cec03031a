import { fail } from "../values/errors.ts";
import type { Segment } from "../values/key-range.ts";

/** Runs synchronous work behind the asynchronous API, turning a throw into a rejection. */
export function attempt<T>(work: () => T): Promise<T> {
  return new Promise((resolve) => resolve(work()));
}

export function checkCount(count: number, name: string): number {
  if (Number.isSafeInteger(count) && count >= 0) return count;
  return fail("invalid_argument", `${name} must be a whole number, 0 or more, not ${String(count)}.`);
}

/** A read that has not run yet: a plan or a scan. */
export abstract class Readable<T> {
  protected abstract items(): Generator<T, void>;

  /** The ranges that make this a view, or `undefined` if it cannot be one. */
  abstract segments(): Segment[] | undefined;

  toArray(): Promise<T[]> {
    return attempt(() => [...this.items()]);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<T, void> {
    yield* this.items();
  }
}

/** The segments of an object that a query returned, if it is a plan or a scan. */
export function segmentsOf(object: object): Segment[] | undefined {
  if (!(object instanceof Readable)) return undefined;
  return (
    object.segments() ??
    fail("invalid_value", "A filtered plan, entries() and keys() cannot be views. Return await ….toArray().")
  );
}
