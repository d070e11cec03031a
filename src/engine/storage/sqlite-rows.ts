import { checkCount } from "../../db/readable.ts";
import type { SearchOptions } from "../../db/reader.ts";
import type { RowSource } from "../../db/row-source.ts";
import { fail } from "../../values/errors.ts";
import { KEY_END, textKey } from "../../values/key-order.ts";
import { indexKey, type KeyRange } from "../../values/key-range.ts";
import type { RowChange, RowImage } from "../../values/row-image.ts";
import type { Sql, SqlValue } from "../host.ts";
import type { Buildable, Catalog, StoredTable } from "./catalog.ts";
import { searchRows, updateSearchEntry } from "./search-index.ts";
import { imageOf, ROW_COLUMNS, type StoredRow } from "./stored-row.ts";

const DEFAULT_SEARCH_ROWS = 20;

function assertBuilt(table: string, index: Buildable | undefined): void {
  if (index?.builtThrough === undefined) return;
  fail("index_building", `The index "${index.name}" of "${table}" is still being built. Try again shortly.`);
}

/** The committed rows of a store. */
export class SqliteRows implements RowSource {
  readonly #sql: Sql;
  readonly #catalog: Catalog;

  constructor(sql: Sql, catalog: Catalog) {
    this.#sql = sql;
    this.#catalog = catalog;
  }

  get(table: string, id: string): RowImage | undefined {
    const stored = this.#catalog.find(table);
    if (!stored) return undefined;
    const [row] = this.#sql.run<StoredRow>(
      `SELECT ${ROW_COLUMNS} FROM ${stored.sqlName} WHERE id = ?`,
      textKey(id),
    );
    return row && imageOf(row);
  }

  /** Apart from `read`, since the check of a unique index must use whatever is built so far. */
  assertReadable(range: KeyRange): void {
    assertBuilt(range.table, this.#catalog.indexFor(range));
  }

  read(range: KeyRange, count: number): RowImage[] {
    const stored = this.#catalog.find(range.table);
    if (!stored || range.lower >= range.upper) return [];
    const column = this.#catalog.indexFor(range)?.column ?? "id";
    const idStart = range.idPrefix === undefined ? undefined : textKey(range.idPrefix);
    // The "+" keeps SQLite on the index that gives the order.
    const idCondition = idStart === undefined ? "" : "AND +id >= ? AND +id < ?";
    const rows = this.#sql.run<StoredRow>(
      `SELECT ${ROW_COLUMNS} FROM ${stored.sqlName} WHERE ${column} >= ? AND ${column} < ? ${idCondition}
       ORDER BY ${column} ${range.descending ? "DESC" : "ASC"} LIMIT ?`,
      range.lower,
      range.upper,
      ...(idStart === undefined ? [] : [idStart, idStart + KEY_END]),
      count,
    );
    return rows.map(imageOf);
  }

  search(table: string, name: string, text: string, options: SearchOptions): RowImage[] {
    const stored = this.#catalog.find(table);
    const index = stored?.searchIndexes.find((each) => each.name === name);
    if (!stored || !index) {
      fail(
        "invalid_argument",
        `The table "${table}" has no search index "${name}". Declare it with .searchIndex().`,
      );
    }
    assertBuilt(table, index);
    const limit = checkCount(options.limit ?? DEFAULT_SEARCH_ROWS, "search: limit");
    return searchRows(this.#sql, stored.sqlName, index, { text, filter: options.filter ?? {}, limit });
  }

  /** Call inside a transaction. */
  write(change: RowChange): void {
    const table = this.#catalog.find(change.table) ?? this.#catalog.create(change.table);
    if (change.after) this.#put(table, change.before, change.after);
    for (const index of table.searchIndexes) updateSearchEntry(this.#sql, table.sqlName, index, change);
    if (!change.after) this.#sql.run(`DELETE FROM ${table.sqlName} WHERE id = ?`, textKey(change.id));
  }

  #put(table: StoredTable, before: RowImage | undefined, after: RowImage): void {
    const columns = ["sequence", "created_ms", "updated_ms", "value"];
    const values: SqlValue[] = [after.sequence, after.createdMs, after.updatedMs, after.text];
    for (const index of table.indexes) {
      const key = indexKey(index, after);
      // Naming a key column bills a row even when its value stays the same.
      if (key === indexKey(index, before)) continue;
      columns.push(index.column);
      values.push(key ?? null);
    }
    const statement = before
      ? `UPDATE ${table.sqlName} SET ${columns.join(" = ?, ")} = ? WHERE id = ?`
      : `INSERT INTO ${table.sqlName} (${columns.join(", ")}, id) VALUES (${"?, ".repeat(columns.length)}?)`;
    this.#sql.run(statement, ...values, textKey(after.id));
  }
}
