import type { SearchIndexSpec } from "../../schema/table.ts";
import { fail } from "../../values/errors.ts";
import { secureHash } from "../../values/ids.ts";
import { componentKey, textKey } from "../../values/key-order.ts";
import { fieldAt } from "../../values/key-range.ts";
import type { RowImage } from "../../values/row-image.ts";
import { isPlainObject } from "../../values/value.ts";
import type { Sql } from "../host.ts";
import { wordsOf } from "./search-words.ts";
import { imageOf, ROW_COLUMNS, type StoredRow } from "./stored-row.ts";

type SearchTable = SearchIndexSpec & { readonly sqlName: string };

const MAX_SEARCH_WORDS = 32;
const MAX_SEARCH_CHARS = 1024;

/** A filter is a token of its own, so FTS5 applies it before ranking and before the limit. */
function filterToken(field: string, value: unknown): string {
  return secureHash(field, componentKey(value, field));
}

function entryOf(
  index: SearchIndexSpec,
  image: RowImage | undefined,
): [words: string, filters: string] | undefined {
  if (!image) return undefined;
  const texts = index.fields
    .map((field) => fieldAt(image.row, field))
    .filter((text) => typeof text === "string");
  const filters = index.filterFields.flatMap((field) => {
    const value = fieldAt(image.row, field);
    return value === undefined || Array.isArray(value) || isPlainObject(value)
      ? []
      : filterToken(field, value);
  });
  return [texts.flatMap(wordsOf).join(" "), filters.join(" ")];
}

export function createSearchTable(sql: Sql, { sqlName }: SearchTable): void {
  // The text is split and folded before it arrives, and `ascii` keeps every other character in its token.
  sql.run(
    `CREATE VIRTUAL TABLE ${sqlName} USING fts5(words, filters, content='', contentless_delete=1, tokenize='ascii')`,
  );
}

/** Call while the row is in its table: after an insert or update, before a delete. */
export function updateSearchEntry(
  sql: Sql,
  rowsTable: string,
  index: SearchTable,
  { id, before, after }: { id: string; before: RowImage | undefined; after: RowImage | undefined },
): void {
  const entry = entryOf(index, after);
  if (String(entry) === String(entryOf(index, before))) return;
  const rowid = `(SELECT rowid FROM ${rowsTable} WHERE id = ?)`;
  if (!entry) sql.run(`DELETE FROM ${index.sqlName} WHERE rowid = ${rowid}`, textKey(id));
  else {
    sql.run(
      `INSERT OR REPLACE INTO ${index.sqlName} (rowid, words, filters) VALUES (${rowid}, ?, ?)`,
      textKey(id),
      ...entry,
    );
  }
}

function tooLong(limit: string, maximum: number, unit: string): never {
  fail("limit_exceeded", `A search has at most ${maximum} ${unit}. Use fewer.`, { limit, maximum });
}

export function searchRows(
  sql: Sql,
  rowsTable: string,
  index: SearchTable,
  { text, filter, limit }: { text: string; filter: Record<string, unknown>; limit: number },
): RowImage[] {
  if (typeof text !== "string") fail("invalid_argument", "search takes the text to look for as a string.");
  const filters = Object.entries(filter).flatMap(([field, value]) => {
    if (!index.filterFields.includes(field)) {
      fail("invalid_argument", `Add "${field}" to the filterFields of "${index.name}" to filter by it.`);
    }
    return value === undefined ? [] : ` AND filters : "${filterToken(field, value)}"`;
  });
  if (text.length > MAX_SEARCH_CHARS) tooLong("searchChars", MAX_SEARCH_CHARS, "characters");
  const words = wordsOf(text);
  if (words.length === 0) return [];
  if (words.length > MAX_SEARCH_WORDS) tooLong("searchWords", MAX_SEARCH_WORDS, "words");
  // Words hold only letters, digits and marks, so nothing that a user types can end the quotes.
  const match = `words : (${words.map((word) => `"${word}"`).join(" ")} *)${filters.join("")}`;
  const { sqlName } = index;
  const found = sql.run<StoredRow>(
    `SELECT ${ROW_COLUMNS} FROM (
       SELECT rowid AS hit, bm25(${sqlName}, 1, 0) AS score FROM ${sqlName} WHERE ${sqlName} MATCH ?
       ORDER BY score, hit DESC LIMIT ?
     ) JOIN ${rowsTable} ON ${rowsTable}.rowid = hit ORDER BY score, hit DESC`,
    match,
    limit,
  );
  return found.map(imageOf);
}
