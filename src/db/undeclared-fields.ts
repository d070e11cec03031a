import { project, shapeUnder, variantsFor, type Shape } from "../schema/shape.ts";
import { getOrCreate } from "../values/collections.ts";
import { canonicalText, getField, isJsonObject, setField } from "../values/value.ts";
import type { Json, JsonObject } from "../values/value.ts";

// A stored row may have keys, at any depth, that the running schema does not declare. No write may lose them.

/** The path of each undeclared key, under a text of its names and value that is the same in any array position. */
export function undeclaredIn(shape: Shape, json: Json): Map<string, (string | number)[]> {
  const found = new Map<string, (string | number)[]>();
  project(shape, json, {
    onUndeclared: (path, value) =>
      void found.set(canonicalText([path.filter((step) => typeof step === "string"), value]), [...path]),
  });
  return found;
}

/**
 * Gives `written` with the undeclared keys of `stored` put back wherever their object is still there. `seen` is
 * `stored` as the writer was shown it.
 */
export function keepUndeclared(shape: Shape, written: Json, seen: Json, stored: Json): Json {
  const variants = variantsFor(shape, written);
  const storedVariants = variantsFor(shape, stored);
  if (variants.length === 0 || variants[0]!.kind !== storedVariants[0]?.kind) return written;
  if (Array.isArray(written)) {
    const origins = originsOf(written, seen as Json[]);
    return written.map((item, position) => {
      const origin = origins[position];
      if (origin === undefined) return item;
      const inner = shapeUnder(variants, String(position)) ?? [];
      return keepUndeclared(inner, item, (seen as Json[])[origin]!, (stored as Json[])[origin]!);
    });
  }
  const merged: JsonObject = {};
  const object = written as JsonObject;
  for (const [key, old] of Object.entries(stored as JsonObject)) {
    const [inner, child, seenChild] = [
      shapeUnder(variants, key),
      getField(object, key),
      getField(seen as JsonObject, key),
    ];
    if (child === undefined) {
      if (!inner && !shapeUnder(storedVariants, key)) setField(merged, key, old);
    } else
      setField(
        merged,
        key,
        inner && seenChild !== undefined ? keepUndeclared(inner, child, seenChild, old) : child,
      );
  }
  return { ...merged, ...object, ...merged };
}

/**
 * Where each written item stood in the array that was read. An item is known by being unchanged, or by its `id`.
 * Those that remain were edited in place if as many remain on each side, and are otherwise taken to be new.
 */
function originsOf(written: Json[], seen: Json[]): (number | undefined)[] {
  const origins: (number | undefined)[] = written.map(() => undefined);
  const unclaimed = new Set(seen.keys());
  const idOf = (item: Json): string | undefined =>
    isJsonObject(item) && item.id !== undefined ? canonicalText(item.id) : undefined;
  for (const nameOf of [canonicalText, idOf]) {
    const positions = new Map<string | undefined, number[]>();
    for (const position of [...unclaimed].reverse())
      getOrCreate(positions, nameOf(seen[position]!), (): number[] => []).push(position);
    positions.delete(undefined);
    written.forEach((item, position) => {
      origins[position] ??= positions.get(nameOf(item))?.pop();
      unclaimed.delete(origins[position]!);
    });
  }
  const edited = [...written.keys()].filter(
    (at) => origins[at] === undefined && idOf(written[at]!) === undefined,
  );
  const remaining = [...unclaimed].filter((at) => idOf(seen[at]!) === undefined);
  if (edited.length === remaining.length) edited.forEach((at, nth) => (origins[at] = remaining[nth]));
  return origins;
}
