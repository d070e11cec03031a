import type { Random } from "../../support/random.ts";

export const numbers = (count: number) => Array.from({ length: count }, (_, index) => index);

// The edges of every escape, and of every length of UTF-8 sequence.
const CHARACTERS = [
  0, 1, 2, 3, 0x30, 0x61, 0x7f, 0x80, 0x7ff, 0x800, 0xd7fe, 0xd7ff, 0xe000, 0xff3a, 0xffff, 0x1_0000,
  0x1_d655, 0x10_ffff,
];
const NUMBERS = [
  0,
  -0,
  1,
  -1,
  0.1,
  Number.MIN_VALUE,
  -Number.MIN_VALUE,
  Number.MAX_VALUE,
  -Number.MAX_VALUE,
  2 ** 53,
];
const KEYS = [
  "a",
  "b",
  "id",
  "",
  "0",
  "7",
  "$",
  "$$",
  "$date",
  "$$date",
  "$view",
  "$int64",
  "__proto__",
  "constructor",
];

export function randomText({ int, pick }: Random) {
  return String.fromCodePoint(...numbers(int(0, 3)).map(() => pick(CHARACTERS)));
}

export function randomScalar(random: Random) {
  const { int, pick, next } = random;
  return pick<() => unknown>([
    () => pick([null, false, true]),
    () => pick([-(2n ** 63n), 2n ** 63n - 1n, 0n, BigInt(int(-300, 300))]),
    () => pick([...NUMBERS, (next() - 0.5) * 10 ** int(-20, 20)]),
    () => new Date(pick([-8.64e15, 8.64e15, 0, int(-1e12, 1e12)])),
    () => randomText(random),
    () => Uint8Array.from(numbers(int(0, 3)), () => pick([0, 1, 125, 126, 254, 255])),
  ])();
}

export function randomValue(random: Random, depth = 3): unknown {
  const { int, pick, chance, shuffle } = random;
  if (depth === 0 || chance(0.25)) return randomScalar(random);
  const some = numbers(int(0, 4));
  const child = () => randomValue(random, depth - 1);
  return pick<() => unknown>([
    () => some.map(child),
    () => Object.fromEntries(some.map(() => [pick(KEYS), child()])),
    () =>
      shuffle(KEYS)
        .slice(0, int(0, 8))
        .map((id) => ({ id, value: child() })),
  ])();
}
