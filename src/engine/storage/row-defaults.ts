import { describeTags, outlineOf, project, type Field, type Shape } from "../../schema/shape.ts";
import { validate, type Validator } from "../../schema/validate.ts";
import { decode, encode, encodeKey } from "../../values/codec.ts";
import type { Projection } from "../../values/row-image.ts";
import { getField, setField, type Json, type JsonObject } from "../../values/value.ts";

/**
 * What rows that are older than a field read in its place, by the field's name. A store keeps the default that
 * it first saw. So a row's value never changes without a write, even if the default is later edited, or is a
 * function that gives something new each time.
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

export function defaultsFor(validator: Validator, earlier: RowDefaults = {}): RowDefaults {
  const defaults: RowDefaults = {};
  for (const field of outlineOf(validator).fields) {
    if (!field.hasDefault) continue;
    const kept = getField(earlier, field.name);
    const stillFits = kept !== undefined && outputOf(field, decode(kept)) !== undefined;
    const value = stillFits ? kept : outputOf(field, undefined);
    if (value !== undefined) setField(defaults, field.name, value);
  }
  return defaults;
}

export function projectionFor(validator: Validator, byName: RowDefaults = {}): Projection {
  const { shape, fields } = outlineOf(validator);
  const defaults = new Map<Field, Json>();
  for (const field of fields) if (Object.hasOwn(byName, field.name)) defaults.set(field, byName[field.name]!);
  const options = { defaults };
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
  function along(shape: Shape, [step, ...rest]: string[]): Adjustment[] {
    if (step === undefined || step === "_createdAt" || step === "_updatedAt") return [];
    return shape.flatMap((variant): Adjustment[] => {
      if (variant.kind !== "object") return [];
      const member = shape.length > 1 ? describeTags(variant) : "";
      const field = variant.fields.get(encodeKey(step));
      if (!field) return variant.rest ? along(variant.rest, rest) : [[member, step]];
      const fallback = getField(defaults, field.name);
      return [
        ...(fallback === undefined ? [] : [[member, step, fallback] as Adjustment]),
        ...along(field.shape, rest),
      ];
    });
  }
  return paths.flatMap((path) => along(outlineOf(validator).shape, path.split(".")));
}
