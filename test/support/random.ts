/** A seeded generator (mulberry32): the same 32-bit seed replays the same test. */
export function createRandom(seed: number) {
  let state = seed >>> 0;

  /** In [0, 1), like `Math.random`. */
  function next() {
    state = (state + 0x6d2b79f5) >>> 0;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  }

  /** Both ends are included. */
  function int(min: number, max: number) {
    return min + Math.floor(next() * (max - min + 1));
  }

  function pick<T>(items: readonly T[]) {
    if (items.length === 0) throw new Error("Cannot pick from an empty list.");
    return items[int(0, items.length - 1)] as T;
  }

  function chance(probability: number) {
    return next() < probability;
  }

  /** Returns a shuffled copy. */
  function shuffle<T>(items: readonly T[]) {
    const shuffled = [...items];
    for (let index = shuffled.length - 1; index > 0; index--) {
      const other = int(0, index);
      [shuffled[index], shuffled[other]] = [shuffled[other] as T, shuffled[index] as T];
    }
    return shuffled;
  }

  return { next, int, pick, chance, shuffle };
}

export type Random = ReturnType<typeof createRandom>;
