import { decode, encode } from "./codec.ts";
import type { Json, Value } from "./value.ts";

/** A value as the JSON of the call route, with dates, bigints and bytes kept. It is safe inside `<script>`. */
export function stringifyValue(value: unknown): string {
  return JSON.stringify(encode(value, "value", { arrayLimit: "resultRows" })).replaceAll("<", "\\u003c");
}

/** The reverse of `stringifyValue`. Like `JSON.parse`, it cannot check the type that it is given. */
export function parseValue<T = Value>(text: string): T {
  return decode(JSON.parse(text) as Json) as T;
}
