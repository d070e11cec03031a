import { digestOf } from "../../values/digest.ts";
import { utf8 } from "../../values/text.ts";

const SHORT_CHARS = 1024;

/** Like `digestOf`, but a long text is read four bytes at a time, since every rerun of a query pays for it. */
export function resultDigest(text: string): string {
  if (text.length <= SHORT_CHARS) return digestOf(text);
  const bytes = utf8(text);
  const words = new Int32Array(bytes.buffer, 0, bytes.length >>> 2);
  let high = 0x3c6e_f372;
  let low = 0x510e_527f;
  for (let index = 0; index < words.length; index++) {
    const word = words[index]!;
    high = Math.imul(high ^ word, 0x9e37_79b1);
    high = (high << 13) | (high >>> 19);
    low = Math.imul(low + word, 0x85eb_ca77);
    low = (((low << 17) | (low >>> 15)) + high) | 0;
  }
  return digestOf(`${high} ${low} ${bytes.length} ${text.slice(-3)}`);
}
