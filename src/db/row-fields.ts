import { outlineOf, project } from "../schema/shape.ts";
import type { TableSpec } from "../schema/table.ts";
import { eachDropped, validate } from "../schema/validate.ts";
import { decode, decodeKey, encode, encodeKey, formatPath } from "../values/codec.ts";
import { fail } from "../values/errors.ts";
import { exceeded, type Limits } from "../values/limits.ts";
import { SYSTEM_FIELDS, type RowImage } from "../values/row-image.ts";
import { unset } from "../values/unset.ts";
import { isPlainObject, setField } from "../values/value.ts";
import type { Fields, JsonObject } from "../values/value.ts";
import { keepUndeclared, undeclaredIn } from "./undeclared-fields.ts";

export interface RowWrite {
  table: string;
  id: string;
  value: unknown;
  /** Whether fields that `value` does not name are kept. */
  merge: boolean;
}

/**
 * The stored fields of a row after a write.
 *
 * What the schema declares is merged, validated as a whole, and stored. A write may add nothing else. But the row
 * may already hold keys that this schema does not declare, from older or newer code. Their author cannot see
 * them, so they are kept, unless it names one with `unset`. A migration does see them (`seesUndeclared`), so of
 * the fields that it writes, it keeps just the keys that it passes back.
 */
export function fieldsAfter(
  write: RowWrite,
  before: RowImage | undefined,
  { validator }: TableSpec,
  limits: Limits,
  seesUndeclared: boolean,
): JsonObject {
  const { table, merge } = write;
  const shape = validator ? outlineOf(validator).shape : [];
  const stored = before?.storedFields ?? {};
  const undeclared = undeclaredIn(shape, stored);
  const declared = (
    undeclared.size > 0 ? project(shape, before!.fields) : (before?.fields ?? {})
  ) as JsonObject;
  const { given, removedKeys } = readValue(write, { ...stored, ...declared });
  const isUntouched = (key: string): boolean =>
    !Object.hasOwn(given, decodeKey(key)) && !removedKeys.includes(key);
  const kept = merge ? pick(declared, isUntouched) : {};

  let written = given;
  let passedBack: JsonObject = {};
  if (undeclared.size > 0) {
    passedBack = encode(given, table, { limits }) as JsonObject;
    // With the kept fields, since a union's member is known by one of them.
    const whole = { ...kept, ...passedBack };
    for (const [entry, path] of undeclaredIn(shape, whole))
      if (!undeclared.has(entry) && Object.hasOwn(passedBack, path[0]!)) refuseUndeclared(table, path);
    written = decode(pick(project(shape, whole) as JsonObject, (key) => !isUntouched(key))) as Fields;
  }

  // With a prototype, an absent field named `constructor` would be found on it.
  const candidate = Object.assign(Object.create(null), decode(kept), written) as Fields;
  const valid = validator ? (validate(validator, candidate, table, "invalid_value") as Fields) : candidate;
  eachDropped(written, valid, (path) => refuseUndeclared(table, path));
  const fresh = encode(
    pick(valid, (field) => !Object.hasOwn(kept, encodeKey(field))),
    table,
    { limits },
  ) as JsonObject;
  if (!before) return fresh;

  // A kept field that the validator has left out belonged to another member of a union.
  let fields = { ...pick(kept, (key) => Object.hasOwn(valid, decodeKey(key))), ...fresh };
  if (undeclared.size > 0) {
    const survives = (key: string): boolean => !Object.hasOwn(declared, key) || Object.hasOwn(fields, key);
    const source = seesUndeclared
      ? { ...fields, ...(merge && pick(stored, survives)), ...passedBack }
      : stored;
    const seen = seesUndeclared ? project(shape, source) : declared;
    const all = keepUndeclared(shape, fields, seen, source) as JsonObject;
    fields = pick(all, (key) => Object.hasOwn(fields, key) || !removedKeys.includes(key));
  }
  if (Object.keys(fields).length > limits.containerItems)
    exceeded("containerItems", limits, table, "Split the row.");
  // The stored order of fields is kept, so that a write that changes nothing gives the same text.
  return { ...pick(stored, (key) => Object.hasOwn(fields, key)), ...fields };
}

/** Sorts a write's value into the fields that it sets, and the encoded keys of those that it removes. */
function readValue(
  { table, id, value, merge }: RowWrite,
  present: JsonObject,
): { given: Fields; removedKeys: string[] } {
  if (!isPlainObject(value)) {
    const remedy = value instanceof Promise ? "Add the missing `await`." : "Pass an object of fields.";
    fail("invalid_value", `A row of "${table}" must be a plain object. ${remedy}`);
  }
  if (value.id !== undefined && value.id !== id) {
    fail("invalid_value", `A row's id cannot change. Leave id out of the value written to "${table}".`);
  }
  const given: Fields = {};
  const removedKeys: string[] = [];
  for (const field of Object.keys(value)) {
    if (SYSTEM_FIELDS.has(field)) continue;
    if (value[field] === unset) removedKeys.push(encodeKey(field));
    else if (value[field] !== undefined) setField(given, field, value[field]);
    else if (merge && Object.hasOwn(present, encodeKey(field))) {
      fail(
        "invalid_value",
        `${table}.${field} is undefined, which would erase it. Leave the key out to keep the field, or write \`${field} ?? unset\` to remove it.`,
        { path: [field] },
      );
    }
  }
  return { given, removedKeys };
}

function pick<T>(object: Record<string, T>, keeps: (key: string) => boolean): Record<string, T> {
  const picked: Record<string, T> = {};
  for (const key of Object.keys(object)) if (keeps(key)) setField(picked, key, object[key] as T);
  return picked;
}

function refuseUndeclared(table: string, path: readonly (string | number)[]): never {
  const field = formatPath("", path).slice(1);
  fail(
    "invalid_value",
    `The table "${table}" has no field "${field}". Add it to the schema or leave it out.`,
    {
      path: [...path],
    },
  );
}
