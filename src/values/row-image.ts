import { decodeFrozen, decodeKey } from "./codec.ts";
import { utf8Length } from "./text.ts";
import { setField, type Fields, type Json, type JsonObject } from "./value.ts";

export interface AnyRow {
  readonly id: string;
  readonly _revision: number;
  readonly _commitSequence: number;
  readonly _createdAt: Date;
  readonly _updatedAt: Date;
  readonly [field: string]: unknown;
}

export const SYSTEM_FIELDS = new Set(["id", "_revision", "_commitSequence", "_createdAt", "_updatedAt"]);

export type WireRow = [
  id: string,
  sequence: number,
  createdMs: number,
  updatedMs: number,
  fields: JsonObject,
];

/**
 * One version of one row, immutable. Its text, encoded fields and frozen row are each made on first
 * use, so a row that only passes through the server is never parsed.
 */
export class RowImage {
  readonly id: string;
  /** The commit that last changed the row, which also serves as its revision. 0 until confirmed. */
  readonly sequence: number;
  readonly createdMs: number;
  readonly updatedMs: number;
  /** The keys worked out so far, each after the fields of its index. Kept by `componentsKey`. */
  readonly keyCache: (readonly string[] | string | undefined)[] = [];
  #text: string | undefined;
  #fields: JsonObject | undefined;
  #row: AnyRow | undefined;

  constructor(
    id: string,
    sequence: number,
    createdMs: number,
    updatedMs: number,
    value: string | JsonObject,
  ) {
    this.id = id;
    this.sequence = sequence;
    this.createdMs = createdMs;
    this.updatedMs = updatedMs;
    if (typeof value === "string") this.#text = value;
    else this.#fields = value;
  }

  get text(): string {
    return (this.#text ??= JSON.stringify(this.#fields));
  }

  /** The length of its text, if that has been made or read. */
  get heldChars(): number {
    return this.#text?.length ?? 0;
  }

  get fields(): JsonObject {
    return (this.#fields ??= JSON.parse(this.text) as JsonObject);
  }

  get row(): AnyRow {
    if (this.#row) return this.#row;
    const { fields } = this;
    const row: Fields = { id: this.id };
    for (const key of Object.keys(fields)) setField(row, decodeKey(key), decodeFrozen(fields[key] as Json));
    row._revision = this.sequence;
    row._commitSequence = this.sequence;
    row._createdAt = new Date(this.createdMs);
    row._updatedAt = new Date(this.updatedMs);
    return (this.#row = Object.freeze(row as AnyRow));
  }

  copy(): RowImage {
    return new RowImage(this.id, this.sequence, this.createdMs, this.updatedMs, this.#fields ?? this.text);
  }

  /** The JSON text of this row's `WireRow`. */
  wireText(): string {
    return `[${JSON.stringify(this.id)},${this.sequence},${this.createdMs},${this.updatedMs},${this.text}]`;
  }

  /** What the row counts towards a store's live data. */
  liveBytes(table: string): number {
    return utf8Length(table) + utf8Length(this.id) + utf8Length(this.text);
  }
}

export function sameImage(a: RowImage | null | undefined, b: RowImage | null | undefined): boolean {
  if (!a || !b) return !a && !b;
  return a === b || (a.sequence === b.sequence && a.updatedMs === b.updatedMs && a.text === b.text);
}

/** A row before and after a write; `undefined` where it does not exist. */
export interface RowChange {
  readonly table: string;
  readonly id: string;
  readonly before: RowImage | undefined;
  readonly after: RowImage | undefined;
}
