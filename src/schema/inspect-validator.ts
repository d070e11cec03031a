import type { Validator } from "./validate.ts";

/** The parts of zod's definitions that are read here. */
interface Definition {
  type: string;
  shape?: Record<string, Validator>;
  catchall?: Validator;
  options?: Validator[];
  innerType?: Validator;
}

export function definitionOf(validator: Validator): Definition {
  return validator._zod.def;
}

function isValidator(value: unknown): value is Validator {
  return typeof value === "object" && value !== null && "_zod" in value;
}

/** The objects that a validator accepts: itself, what it wraps, or the members of its union. */
export function objectsOf(validator: Validator): Definition[] {
  const definition = definitionOf(validator);
  if (definition.innerType) return objectsOf(definition.innerType);
  if (definition.options) return definition.options.flatMap(objectsOf);
  return definition.shape ? [definition] : [];
}

export function allowsAnyField({ catchall }: Definition): boolean {
  return catchall !== undefined && definitionOf(catchall).type !== "never";
}

/** The path of the first transform inside a validator, if it has one. */
export function findTransform(
  validator: Validator,
  path = "",
  seen = new Set<Validator>(),
): string | undefined {
  if (seen.has(validator)) return undefined;
  seen.add(validator);
  const definition = definitionOf(validator);
  if (definition.type === "transform" || "reverseTransform" in definition) return path;
  const children: [string, unknown][] = definition.shape
    ? Object.entries(definition.shape).map(([field, child]) => [path ? `${path}.${field}` : field, child])
    : Object.keys(definition)
        // Reading `defaultValue` would call the app's function, which may not run while a Worker loads.
        .filter((key) => key !== "defaultValue")
        .flatMap((key) => [Reflect.get(definition, key) as unknown].flat())
        .map((child) => [path, child]);
  for (const [childPath, child] of children) {
    const found = isValidator(child) ? findTransform(child, childPath, seen) : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}
