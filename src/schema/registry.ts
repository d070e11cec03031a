import { fail } from "../values/errors.ts";
import { isPlainObject } from "../values/value.ts";
import type { FunctionDefinition } from "./function-types.ts";
import { isFunctionDefinition } from "./functions.ts";

function isFolder(value: unknown): value is Record<string, unknown> {
  return isPlainObject(value) || Object.prototype.toString.call(value) === "[object Module]";
}

/** The functions in a tree of plain objects and module namespaces, by path. */
export class Registry {
  readonly byPath = new Map<string, FunctionDefinition>();
  readonly #paths = new Map<FunctionDefinition, string>();

  constructor(tree: object) {
    this.#walk(tree, [], [tree]);
  }

  pathOf(fn: FunctionDefinition): string {
    return (
      this.#paths.get(fn) ??
      fail(
        "unknown_function",
        "That function is not mounted. Add it, or its module, to defineApp({ functions }).",
      )
    );
  }

  has(fn: FunctionDefinition): boolean {
    return this.#paths.has(fn);
  }

  #walk(folder: object, names: string[], ancestors: unknown[]): void {
    for (const [name, value] of Object.entries(folder)) {
      if (isFunctionDefinition(value)) this.#mount([...names, name], value);
      else if (isFolder(value) && !ancestors.includes(value)) {
        this.#walk(value, [...names, name], [...ancestors, value]);
      }
    }
  }

  #mount(names: string[], fn: FunctionDefinition): void {
    const path = names.join(".");
    if (names.some((name) => name === "then" || name.includes("."))) {
      fail(
        "invalid_definition",
        `Rename "${path}": a name cannot have a dot, or be "then", which await calls.`,
      );
    }
    const other = this.#paths.get(fn);
    if (other) fail("invalid_definition", `One function is mounted as "${other}" and "${path}". Remove one.`);
    this.byPath.set(path, fn);
    this.#paths.set(fn, path);
  }
}
