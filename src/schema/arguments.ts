import { decode, encode, formatPath } from "../values/codec.ts";
import { getOrCreate } from "../values/collections.ts";
import { fail } from "../values/errors.ts";
import { isJsonObject, type Json } from "../values/value.ts";
import type { FunctionDefinition } from "./function-types.ts";
import { definitionOf, isTransform, validatorsIn } from "./inspect-validator.ts";
import { withoutOptionalDefaults } from "./optional-defaults.ts";
import { outlineOf, project } from "./shape.ts";
import { eachDropped, takesUndefined, validate, type Validator } from "./validate.ts";

interface Parser {
  validator: Validator;
  /** Whether the output may have other keys than the input, so that comparing the two proves nothing. */
  reshapes: boolean;
}

const parsers = new WeakMap<Validator, Parser>();

function parserOf(declared: Validator): Parser {
  return getOrCreate(parsers, declared, () => ({
    validator: withoutOptionalDefaults(declared),
    reshapes: Array.from(validatorsIn(declared).keys(), definitionOf).some(
      (definition) => isTransform(definition) || definition.type === "catch",
    ),
  }));
}

const isEmpty = (json: Json): boolean => isJsonObject(json) && Object.keys(json).length === 0;

/** Arguments as sent, parsed for one run. A caller that passes none sends `{}`. */
export function parseArguments({ args }: FunctionDefinition, json: Json): unknown {
  if (!args) {
    if (isEmpty(json)) return {};
    fail("invalid_argument", "This function takes no arguments. Declare them with args: z.object({ … }).");
  }
  const { validator, reshapes } = parserOf(args);
  const given = isEmpty(json) && takesUndefined(args) ? undefined : decode(json);
  const parsed = validate(validator, given, "args", "invalid_argument");
  if (reshapes) project(outlineOf(args).shape, json, { onUndeclared: refuseUndeclared });
  else eachDropped(given, parsed, refuseUndeclared);
  return parsed;
}

/** Checks a client's arguments, and takes out what their validator would, such as the rest of a spread row. */
export function declaredArguments(fn: FunctionDefinition, json: Json): Json {
  if (!fn.args || isEmpty(json)) {
    parseArguments(fn, json);
    return json;
  }
  const { validator, reshapes } = parserOf(fn.args);
  const given = decode(json);
  const parsed = validate(validator, given, "args", "invalid_argument");
  if (reshapes) return project(outlineOf(fn.args).shape, json);
  let isStripped = false;
  eachDropped(given, parsed, (path, holder) => (isStripped = delete holder[path.at(-1)!]));
  return isStripped ? encode(given, "args") : json;
}

function refuseUndeclared(path: (string | number)[]): never {
  const message = "The function does not declare this argument. Leave it out, or add it to args.";
  fail("invalid_argument", `${formatPath("args", path)}: ${message}`, {
    issues: [{ path: [...path], message }],
  });
}

export function orNoArguments(args: unknown): unknown {
  return args === undefined ? {} : args;
}
