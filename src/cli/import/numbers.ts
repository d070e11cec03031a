import { quoted, refuse } from "./item.ts";

export interface NumberOptions {
  decimal?: "point" | "comma" | undefined;
  /** The file is of a kind in which 1.234 is always a little over one: JSON, or CSV with commas. */
  isPointUsual?: boolean;
}

function pattern(decimal: string, groups: string): RegExp {
  const whole = `[1-9]\\d{0,2}(?:([${groups}])\\d{3})(?:\\3\\d{3})*|\\d*`;
  return new RegExp(`^([+-]?)(${whole})(?:[${decimal}](\\d+))?(e[+-]?\\d+)?$`, "i");
}

const SPACES = " \u00a0\u202f\u2009'\u2019";
const PATTERNS = { point: pattern(".", `,${SPACES}`), comma: pattern(",", `.${SPACES}`) };

function reading(text: string, decimal: keyof typeof PATTERNS): string | undefined {
  const [, sign, whole, , fraction, exponent = ""] = PATTERNS[decimal].exec(text) ?? [];
  if (!whole && !fraction) return undefined;
  return `${sign === "-" ? "-" : ""}${whole!.replace(/\D/g, "") || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
}

/** A number as JavaScript writes it, or `undefined` if the text is none. One with two readings is refused. */
function plainNumber(given: string, { decimal, isPointUsual }: NumberOptions): string | undefined {
  const text = given.replace(/^\u2212/, "-");
  if (decimal) return reading(text, decimal);
  const [point, comma] = [reading(text, "point"), reading(text, "comma")];
  if (point === undefined || comma === undefined || point === comma) return point ?? comma;
  if (isPointUsual && text.includes(".")) return point;
  return refuse(`${quoted(given)} may be ${point} or ${comma}. Pass --decimal point or --decimal comma.`);
}

export function exactNumber(plain: string): number {
  const number = Number(plain);
  if (!Number.isFinite(number) || (/^-?\d+$/.test(plain) && BigInt(plain) !== BigInt(number)))
    refuse(`A number cannot hold ${quoted(plain)} exactly. Declare the field as v.int64() or as a string.`);
  return number;
}

export function parseNumber(text: string, options: NumberOptions): number | undefined {
  const plain = plainNumber(text, options);
  return plain === undefined ? undefined : exactNumber(plain);
}

/** Takes no exponent: a spreadsheet writes one after it has dropped digits. */
export function parseBigint(text: string, options: NumberOptions): bigint | undefined {
  const [, digits] = /^(-?\d+)(?:\.0+)?$/.exec(plainNumber(text, options) ?? "") ?? [];
  return digits === undefined ? undefined : BigInt(digits);
}
