import { encodeKey, isTag } from "../values/codec.ts";
import { getOrCreate } from "../values/collections.ts";
import { getField, setField, type Json, type JsonObject } from "../values/value.ts";
import { allowsAnyField, definitionOf, innerOf, MAX_INSPECTED_VALIDATORS } from "./inspect-validator.ts";
import type { Validator } from "./validate.ts";

/**
 * Which keys a validator declares, at every depth. It lets Tidewire tell declared from undeclared without
 * validating, which an old row might fail. A union has a variant for each of its members that is a container.
 */
export type Shape = readonly Variant[];

export interface Variant {
  readonly kind: "object" | "array" | "any";
  /** By encoded key, or in a tuple by position. */
  readonly fields: Map<string, Field>;
  /** The shape of an array's items, or of the other keys of an object that takes any. */
  rest: Shape | undefined;
  /** The fields whose values tell this member of a union from the others. */
  readonly tags: [key: string, values: ReadonlySet<unknown>][];
}

export interface Field {
  readonly validator: Validator;
  readonly shape: Shape;
  /** Unique within its root validator, such as `address.city` or `(kind=photo).width`. */
  readonly name: string;
  readonly hasDefault: boolean;
}

const ANY: Shape = [{ kind: "any", fields: new Map(), rest: undefined, tags: [] }];
const OPAQUE_TYPES = ["any", "unknown", "custom", "transform"];
const shapes = new WeakMap<Validator, { shape: Shape; fields: Field[] }>();

export function hasDefault(validator: Validator): boolean {
  const definition = definitionOf(validator);
  const inner = innerOf(validator) ?? definition.in;
  return ["default", "prefault"].includes(definition.type) || (inner !== undefined && hasDefault(inner));
}

/** A validator's shape, and every field in it. */
export function outlineOf(root: Validator): { shape: Shape; fields: Field[] } {
  return getOrCreate(shapes, root, () => {
    const variants = new Map<Validator, Variant>();
    const fields: Field[] = [];
    // Containers are filled from this list rather than by recursion, since a validator may contain itself.
    const unfilled: (() => void)[] = [];

    function shapeAt(validator: Validator, path: string, union?: { discriminator?: string }): Shape {
      const definition = definitionOf(validator);
      const { type, options, left, right } = definition;
      const inner = innerOf(validator) ?? definition.in;
      if (inner) return shapeAt(inner, path, union);
      if (options) return options.flatMap((option) => shapeAt(option, path, definition));
      if (left && right) return [...shapeAt(left, path), ...shapeAt(right, path)];
      if (OPAQUE_TYPES.includes(type) || variants.size >= MAX_INSPECTED_VALIDATORS) return ANY;
      if (!["object", "record", "array", "tuple"].includes(type)) return [];
      const variant = getOrCreate(variants, validator, () => container(validator, path, union));
      return [variant];
    }

    function container(validator: Validator, path: string, union?: { discriminator?: string }): Variant {
      const definition = definitionOf(validator);
      const { type, shape = {}, items, catchall, element, valueType, rest } = definition;
      const tags: Variant["tags"] = [];
      for (const [key, { _zod }] of Object.entries(shape)) {
        const isTagField = _zod.def.type === "literal" || key === union?.discriminator;
        if (isTagField && _zod.values) tags.push([encodeKey(key), _zod.values]);
      }
      const kind = type === "object" || type === "record" ? "object" : "array";
      const variant: Variant = { kind, fields: new Map(), rest: undefined, tags };
      const label = union ? `${path}(${describeTags(variant)})` : path;
      unfilled.push(() => {
        for (const [key, child] of Object.entries(items ?? shape)) {
          const name = label ? `${label}.${key}` : key;
          const field = {
            validator: child,
            name,
            shape: shapeAt(child, name),
            hasDefault: hasDefault(child),
          };
          variant.fields.set(encodeKey(key), field);
          fields.push(field);
        }
        const others = allowsAnyField(definition) ? catchall : (element ?? valueType ?? rest);
        variant.rest = others ? shapeAt(others, `${label}.*`) : undefined;
      });
      return variant;
    }

    const shape = shapeAt(root, "");
    for (const fill of unfilled) fill();
    return { shape, fields };
  });
}

export function describeTags({ tags }: Variant): string {
  return tags.map(([key, values]) => `${key}=${[...values].map(String).join("|")}`).join(",");
}

/** The variants that a value may be meant for. With none, its keys are nobody's to judge. */
export function variantsFor(shape: Shape, json: Json): Shape {
  if (typeof json !== "object" || json === null) return [];
  const kind = Array.isArray(json) ? "array" : "object";
  if (kind === "object") for (const key in json as JsonObject) if (isTag(key)) return [];
  if (shape.length === 1) return shape[0]!.kind === kind ? shape : [];
  if (shape.some((variant) => variant.kind === "any")) return [];
  const ofKind = shape.filter((variant) => variant.kind === kind);
  const tagged = ofKind.filter(({ tags }) =>
    tags.every(([key, values]) => values.has(getField(json as JsonObject, key))),
  );
  return tagged.length > 0 ? tagged : ofKind;
}

/** The shape under a key or position; `undefined` if no variant declares it. */
export function shapeUnder(variants: Shape, key: string): Shape | undefined {
  if (variants.length === 1) return variants[0]!.fields.get(key)?.shape ?? variants[0]!.rest;
  const found = variants.map(({ fields, rest }) => fields.get(key)?.shape ?? rest);
  return found.some(Boolean) ? [...new Set(found.flatMap((shape) => shape ?? []))] : undefined;
}

export interface ProjectOptions {
  /** What an absent field reads as. */
  defaults?: ReadonlyMap<Field, Json>;
  /** Told of each undeclared key. The path holds only until it returns. */
  onUndeclared?: (path: (string | number)[], json: Json) => void;
}

/** A value without its undeclared keys. Each part that needs no change is the same object as before. */
export function project(
  shape: Shape,
  json: Json,
  options: ProjectOptions = {},
  path: (string | number)[] = [],
): Json {
  const variants = variantsFor(shape, json);
  if (variants.length === 0) return json;
  const isArray = Array.isArray(json);
  const container = json as JsonObject;
  let copy: JsonObject | undefined;
  const changed = (): JsonObject => (copy ??= (isArray ? [...json] : { ...container }) as JsonObject);
  for (const key of Object.keys(container)) {
    const inner = shapeUnder(variants, key);
    if (inner?.length === 0 || (!inner && isArray)) continue;
    const child = container[key] as Json;
    path.push(isArray ? Number(key) : key);
    if (inner) {
      const projected = project(inner, child, options, path);
      if (projected !== child) setField(changed(), key, projected);
    } else {
      options.onUndeclared?.(path, child);
      delete changed()[key];
    }
    path.pop();
  }
  if (!options.defaults?.size || isArray) return copy ?? json;
  for (const [key, field] of variants[0]!.fields) {
    const fallback = options.defaults.get(field);
    if (fallback === undefined || Object.hasOwn(container, key)) continue;
    // Where the value could be meant for several variants, they must agree that the field has a default.
    if (variants.every(({ fields }) => fields.get(key)?.hasDefault))
      setField(changed(), key, project(field.shape, fallback, { defaults: options.defaults }));
  }
  return copy ?? json;
}
