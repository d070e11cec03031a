import { decodeFrozen, encode } from "./codec.ts";
import { TidewireError } from "./errors.ts";
import type { Json } from "./value.ts";

export type WireError = { code: string; message: string; data?: Json };

export function encodeError({ code, message, data }: TidewireError): WireError {
  return data === undefined
    ? { code, message }
    : { code, message, data: encode(data, "error.data", { repairsText: true }) };
}

export function decodeError({ code, message, data }: WireError): TidewireError {
  return new TidewireError(code, message, data === undefined ? undefined : decodeFrozen(data));
}
