import type { ScanOptions, ScanResult, TablePlan } from "./plan-types.ts";
import type { DocumentId, Row, SystemFields, TableName, TypesOf, ValueAt } from "./row-types.ts";
import type { Schema } from "./schema.ts";

/** The reads that work on the server and on the client's replica alike. */
export interface TableReader<S extends Schema, T extends TableName<S>> {
  /** The row, or `null`. */
  get(id: DocumentId<T>): Promise<Row<S, T> | null>;
  /** Every row, by id. */
  list(): Promise<Row<S, T>[]>;
  query(): TablePlan<Row<S, T>, TypesOf<S, T>["indexes"]>;
  scan(options?: ScanOptions): ScanResult<Row<S, T>>;
  /** The same id for this table and key, every time and everywhere. */
  documentId(key: string): DocumentId<T>;
}

type SearchFilter<R, Paths> = Paths extends readonly (infer Path extends string)[]
  ? { [P in Path]?: ValueAt<R, P> }
  : never;

/** A table in a server query or an action. */
export interface SearchableTable<S extends Schema, T extends TableName<S>> extends TableReader<S, T> {
  /** Rows that have every word of `text`, best first. The last word may be unfinished. */
  search<Name extends keyof TypesOf<S, T>["searchFilters"]>(
    index: Name,
    text: string,
    options?: { filter?: SearchFilter<Row<S, T>, TypesOf<S, T>["searchFilters"][Name]>; limit?: number },
  ): Promise<Row<S, T>[]>;
}

/** Makes a write fail with `conflict` unless the row still has this `_revision`. */
export interface WriteOptions {
  revision?: number;
}

type Written<S extends Schema, T extends string> = TypesOf<S, T>["input"] & Partial<SystemFields<T>>;

/** A table in a mutation. Reads see the mutation's own writes. */
export interface TableWriter<S extends Schema, T extends TableName<S>> extends TableReader<S, T> {
  /** Returns the id: `value.id`, which must be free, or else a generated one. */
  insert(value: Written<S, T>): Promise<DocumentId<T>>;
  /** Merges `fields` into the row. A field set to `undefined` is removed. */
  update(id: DocumentId<T>, fields: Partial<Written<S, T>>, options?: WriteOptions): Promise<void>;
  replace(id: DocumentId<T>, value: Written<S, T>, options?: WriteOptions): Promise<void>;
  upsert(id: DocumentId<T>, value: Written<S, T>): Promise<void>;
  /** Returns whether a row was there. */
  delete(id: DocumentId<T>, options?: WriteOptions): Promise<boolean>;
}
