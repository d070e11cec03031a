import type { TableSpec } from "../schema/table.ts";
import { validate } from "../schema/validate.ts";
import { decodeKey, encode, encodeKey } from "../values/codec.ts";
import { fail } from "../values/errors.ts";
import { exceeded, type Limits } from "../values/limits.ts";
import { SYSTEM_FIELDS, type RowImage } from "../values/row-image.ts";
import { getField, isPlainObject, sameJson, setField } from "../values/value.ts";
import type { Fields, Json, JsonObject } from "../values/value.ts";

export interface RowWrite {
  table: string;
  id: string;
  value: unknown;
  /** Whether fields that `value` does not name are kept. */
  merge: boolean;
}

/**
 * The encoded fields of a row after a write, validated. A merge leaves the fields that it does not name
 * exactly as stored, known to this schema or not, so that rolling code back loses nothing.
 */
export function fieldsAfter(
  write: RowWrite,
  stored: RowImage | undefined,
  spec: TableSpec,
  limits: Limits,
): JsonObject {
  const { table, value, merge } = write;
  if (!isPlainObject(value)) {
    const remedy = value instanceof Promise ? "Add the missing `await`." : "Pass an object of fields.";
    fail("invalid_value", `A row of "${table}" must be a plain object. ${remedy}`);
  }
  if (value.id !== undefined && value.id !== write.id) {
    fail("invalid_value", `A row's id cannot change. Leave id out of the value written to "${table}".`);
  }
  const isDeclared = (field: string): boolean => spec.fields?.has(field) ?? true;
  const storedFields = stored?.fields ?? {};
  // With a prototype, an absent field named `constructor` would be found on it.
  const candidate = Object.create(null) as Fields;
  const kept: JsonObject = {};
  for (const key of merge ? Object.keys(storedFields) : []) {
    const field = decodeKey(key);
    if (Object.hasOwn(value, field)) continue;
    setField(kept, key, storedFields[key] as Json);
    if (isDeclared(field)) setField(candidate, field, stored?.row[field]);
  }
  const written: string[] = [];
  for (const field of Object.keys(value)) {
    if (SYSTEM_FIELDS.has(field) || value[field] === undefined) continue;
    if (isDeclared(field)) {
      setField(candidate, field, value[field]);
      written.push(field);
      continue;
    }
    // Spreading a row into a write passes on fields that newer code stored.
    const storedValue = getField(storedFields, encodeKey(field));
    if (!sameJson(storedValue, encode(value[field], `${table}.${field}`))) refuseUndeclared(table, field);
    setField(kept, encodeKey(field), storedValue as Json);
  }

  const valid = spec.validator
    ? (validate(spec.validator, candidate, table, "invalid_value") as Fields)
    : candidate;
  for (const field of written) if (!Object.hasOwn(valid, field)) refuseUndeclared(table, field);
  const fresh: Fields = {};
  for (const field of Object.keys(valid)) {
    if (!Object.hasOwn(kept, encodeKey(field))) setField(fresh, field, valid[field]);
  }
  const encoded = encode(fresh, table, { limits }) as JsonObject;
  if (!stored) return encoded;

  // The stored order of fields is kept, so that a write that changes nothing gives the same text.
  const fields: JsonObject = {};
  for (const key of [...Object.keys(storedFields), ...Object.keys(encoded)]) {
    const source = Object.hasOwn(encoded, key) ? encoded : kept;
    if (Object.hasOwn(source, key)) setField(fields, key, source[key] as Json);
  }
  if (Object.keys(fields).length > limits.containerItems)
    exceeded("containerItems", limits, table, "Split the row.");
  return fields;
}

function refuseUndeclared(table: string, field: string): never {
  fail(
    "invalid_value",
    `The table "${table}" has no field "${field}". Add it to the schema or leave it out.`,
    {
      path: [field],
    },
  );
}
