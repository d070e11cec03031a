import {
  describeMember,
  outlineOf,
  project,
  shapeUnder,
  type Field,
  type Shape,
} from "../../schema/shape.ts";
import { takesUndefined, validate, type Validator } from "../../schema/validate.ts";
import { decode, encode, encodeKey } from "../../values/codec.ts";
import type { Projection } from "../../values/row-image.ts";
import { getField, setField, type Json, type JsonObject } from "../../values/value.ts";

/**
 * What rows that are older than a field read in its place, by the field's name. A store keeps the default that
 * it first saw. So a row's value never changes without a write, even if the default is later edited, or is a
 * function that gives something new each time. Those of fields that have left the schema are kept too, since
 * code that was rolled back may return.
 */
export type RowDefaults = Record<string, Json>;

/** What the field's validator makes of a value; `undefined` if it refuses it. */
function outputOf({ validator, name }: Field, value: unknown): Json | undefined {
  try {
    const output = validate(validator, value, name, "invalid_value");
    return output === undefined ? undefined : encode(output, name);
  } catch {
    return undefined;
  }
}

/** A field that has lost its default, and is required, still needs the one that its old rows were read with. */
const takesDefault = (field: Field): boolean => field.hasDefault || !takesUndefined(field.validator);

export function defaultsFor(validator: Validator, earlier: RowDefaults = {}): RowDefaults {
  const defaults = { ...earlier };
  for (const field of outlineOf(validator).fields.filter(takesDefault)) {
    const kept = getField(earlier, field.name);
    if (kept !== undefined && outputOf(field, decode(kept)) !== undefined) continue;
    const value = field.hasDefault ? outputOf(field, undefined) : undefined;
    if (value === undefined) delete defaults[field.name];
    else setField(defaults, field.name, value);
  }
  return defaults;
}

function defaultsInForce(validator: Validator, byName: RowDefaults): Map<Field, Json> {
  const fields = outlineOf(validator).fields.filter(
    (field) => Object.hasOwn(byName, field.name) && takesDefault(field),
  );
  return new Map(fields.map((field) => [field, byName[field.name]!]));
}

export function projectionFor(validator: Validator, byName: RowDefaults = {}): Projection {
  const { shape } = outlineOf(validator);
  const options = { defaults: defaultsInForce(validator, byName) };
  return (stored) => project(shape, stored, options) as JsonObject;
}

/** A step of an indexed path at which a reader sees something other than what is stored. */
export type Adjustment = [member: string, step: string, fallback?: Json];

/** How the schema alters what is read at these paths. Keys that were made under other adjustments are stale. */
export function adjustmentsOf(
  validator: Validator,
  paths: readonly string[],
  defaults: RowDefaults = {},
): Adjustment[] {
  const inForce = defaultsInForce(validator, defaults);
  function along(shape: Shape, [step, ...rest]: string[]): Adjustment[] {
    if (step === undefined || step === "_createdAt" || step === "_updatedAt") return [];
    return shape.flatMap((variant): Adjustment[] => {
      if (variant.kind !== "object") return [];
      const member = shape.length > 1 ? describeMember(variant) : "";
      const field = variant.fields.get(encodeKey(step));
      const inner = shapeUnder([variant], encodeKey(step));
      if (!inner) return [[member, step]];
      const fallback = field && inForce.get(field);
      return [
        ...(fallback === undefined ? [] : [[member, step, fallback] as Adjustment]),
        ...along(inner, rest),
      ];
    });
  }
  return paths.flatMap((path) => along(outlineOf(validator).shape, path.split(".")));
}
