import type { Schema } from "../../schema/schema.ts";
import type { IndexSpec, SearchIndexSpec, TableSpec } from "../../schema/table.ts";
import { fail } from "../../values/errors.ts";
import { BY_ID, indexSignature, type KeyRange } from "../../values/key-range.ts";
import { getField } from "../../values/value.ts";
import type { Sql } from "../host.ts";
import type { Records } from "./records.ts";
import { createSearchTable } from "./search-index.ts";

export interface Buildable {
  readonly name: string;
  /** While the index is being built: the rowid through which that is done. */
  builtThrough?: number | undefined;
}

export interface StoredIndex extends IndexSpec, Buildable {
  readonly column: string;
  /** Some ids that shared a key when this unique index was built. */
  duplicates?: string[][] | undefined;
}

export interface StoredSearchIndex extends SearchIndexSpec, Buildable {
  readonly sqlName: string;
}

export interface StoredTable {
  readonly name: string;
  /** SQLite's names ignore case, and the app's do not. */
  readonly sqlName: string;
  keyColumnCount: number;
  indexes: StoredIndex[];
  searchIndexes: StoredSearchIndex[];
}

interface StoredCatalog {
  nextSerial: number;
  tables: StoredTable[];
}

/** An import fills the tables of a second catalog, which the store's own then adopts. */
interface CatalogPlace {
  record: string;
  namePrefix: string;
}

/** The platform allows 100 columns, and as many parameters. */
const MAX_KEY_COLUMNS = 90;

const describeIndex = (index: IndexSpec): string => JSON.stringify([index.name, index.fields, index.unique]);
const describeSearch = (index: SearchIndexSpec): string =>
  JSON.stringify([index.name, index.fields, index.filterFields]);

/** Which SQLite tables and columns hold the app's tables and indexes. */
export class Catalog {
  readonly #sql: Sql;
  readonly #records: Records;
  readonly #place: CatalogPlace;
  #nextSerial = 1;
  #tables = new Map<string, StoredTable>();

  constructor(sql: Sql, records: Records, place: CatalogPlace = { record: "catalog", namePrefix: "" }) {
    this.#place = place;
    this.#sql = sql;
    this.#records = records;
    this.reload();
  }

  /** Call after a transaction that may have changed the catalog has rolled back. */
  reload(): void {
    const stored = this.#records.get<StoredCatalog>(this.#place.record);
    this.#nextSerial = stored?.nextSerial ?? 1;
    this.#tables = new Map(stored?.tables.map((table) => [table.name, table]));
  }

  save(): void {
    this.#records.put(this.#place.record, {
      nextSerial: this.#nextSerial,
      tables: this.tables,
    } satisfies StoredCatalog);
  }

  get tables(): StoredTable[] {
    return [...this.#tables.values()];
  }

  find(name: string): StoredTable | undefined {
    return this.#tables.get(name);
  }

  create(name: string): StoredTable {
    const sqlName = `rows_${this.#place.namePrefix}${this.#nextSerial++}`;
    this.#sql.run(
      `CREATE TABLE ${sqlName} (id TEXT NOT NULL UNIQUE, sequence INTEGER NOT NULL,
       created_ms INTEGER NOT NULL, updated_ms INTEGER NOT NULL, value TEXT NOT NULL)`,
    );
    const table = { name, sqlName, keyColumnCount: 0, indexes: [], searchIndexes: [] };
    this.#tables.set(name, table);
    this.save();
    return table;
  }

  /** Deletes a table with its rows, if there is one. */
  drop(name: string): void {
    const table = this.find(name);
    if (!table) return;
    for (const { sqlName } of [table, ...table.searchIndexes]) this.#sql.run(`DROP TABLE ${sqlName}`);
    this.#tables.delete(name);
    this.save();
  }

  /** Takes over another catalog's table, in place of any that has its name. */
  adopt(table: StoredTable): void {
    this.drop(table.name);
    this.#tables.set(table.name, table);
    this.save();
  }

  /** The index that serves a range, which may still be building; `undefined` for id order. */
  indexFor({ table, index }: KeyRange): StoredIndex | undefined {
    if (index.name === BY_ID.name) return undefined;
    const indexes = this.find(table)?.indexes ?? [];
    return (
      indexes.find(({ name }) => name === index.name) ??
      fail("invalid_argument", `The table "${table}" has no index ${indexSignature(index)}.`)
    );
  }

  /** Brings the indexes in line with the schema. Rows are never touched, even if their table has left it. */
  reconcile(schema: Schema): void {
    const before = JSON.stringify(this.tables);
    for (const name of Object.keys(schema.tables)) if (!this.find(name)) this.create(name);
    for (const table of this.tables) this.#reconcileTable(table, getField(schema.tables, table.name)?.spec);
    if (JSON.stringify(this.tables) !== before) this.save();
  }

  #reconcileTable(table: StoredTable, spec: TableSpec | undefined): void {
    // An index that writes stop maintaining is dropped, so that it cannot come back stale.
    const indexes = new Map(spec?.indexes.map((index) => [describeIndex(index), index]));
    table.indexes = table.indexes.filter((index) => {
      if (indexes.delete(describeIndex(index))) return true;
      this.#sql.run(`DROP INDEX ${table.sqlName}_${index.column}`);
      return false;
    });
    for (const index of indexes.values()) {
      const column = this.#emptyColumn(table);
      this.#sql.run(
        `CREATE INDEX ${table.sqlName}_${column} ON ${table.sqlName} (${column}) WHERE ${column} IS NOT NULL`,
      );
      table.indexes.push({ ...index, column, builtThrough: 0 });
    }

    const searches = new Map(spec?.searchIndexes.map((index) => [describeSearch(index), index]));
    table.searchIndexes = table.searchIndexes.filter((index) => {
      if (searches.delete(describeSearch(index))) return true;
      this.#sql.run(`DROP TABLE ${index.sqlName}`);
      return false;
    });
    for (const index of searches.values()) {
      const stored = {
        ...index,
        sqlName: `search_${this.#place.namePrefix}${this.#nextSerial++}`,
        builtThrough: 0,
      };
      createSearchTable(this.#sql, stored);
      table.searchIndexes.push(stored);
    }
  }

  /** Adding a column is instant, while clearing one rewrites the table, so old ones are reused last. */
  #emptyColumn(table: StoredTable): string {
    if (table.keyColumnCount < MAX_KEY_COLUMNS) {
      const column = `key_${++table.keyColumnCount}`;
      this.#sql.run(`ALTER TABLE ${table.sqlName} ADD COLUMN ${column} TEXT`);
      return column;
    }
    const column = Array.from({ length: MAX_KEY_COLUMNS }, (_, index) => `key_${index + 1}`).find(
      (name) => !table.indexes.some((index) => index.column === name),
    ) as string;
    this.#sql.run(`UPDATE ${table.sqlName} SET ${column} = NULL WHERE ${column} IS NOT NULL`);
    return column;
  }
}
