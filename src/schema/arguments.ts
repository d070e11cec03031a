import { decode } from "../values/codec.ts";
import { fail } from "../values/errors.ts";
import { isJsonObject, type Json } from "../values/value.ts";
import type { FunctionDefinition } from "./function-types.ts";
import { takesUndefined, validate } from "./validate.ts";

/** Arguments as sent, parsed for one run. A caller that passes none sends `{}`. */
export function parseArguments(fn: FunctionDefinition, json: Json): unknown {
  const isEmpty = isJsonObject(json) && Object.keys(json).length === 0;
  if (!fn.args) {
    if (isEmpty) return {};
    fail("invalid_argument", "This function takes no arguments. Declare them with args: z.object({ … }).");
  }
  const isLeftOut = isEmpty && takesUndefined(fn.args);
  return validate(fn.args, isLeftOut ? undefined : decode(json), "args", "invalid_argument");
}

export function orNoArguments(args: unknown): unknown {
  return args === undefined ? {} : args;
}
