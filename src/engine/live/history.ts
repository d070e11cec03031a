import type { MemoryPool } from "./memory-pool.ts";

const MAX_PATCHES = 128;
const MAX_CHARS = 256 * 1024;
const PATCH_OVERHEAD_BYTES = 96;

/**
 * The latest patches of a view or result, each under the digest of the state that it applies to. A digest
 * names content, not time, so no restart, restore or import can make an old one pass for current.
 */
export class History {
  readonly #pool: MemoryPool<History>;
  readonly #fold: (patches: string) => string;
  #patches: { base: string; text: string }[] = [];
  #chars = 0;

  /** `fold` turns several patches, joined by commas, into what is sent for them. */
  constructor(pool: MemoryPool<History>, fold = (patches: string) => patches) {
    this.#pool = pool;
    this.#fold = fold;
  }

  add(base: string, text: string): void {
    const patches = this.#patches;
    patches.push({ base, text });
    this.#chars += text.length;
    while (patches.length > MAX_PATCHES || (this.#chars > MAX_CHARS && patches.length > 1)) {
      this.#chars -= patches.shift()!.text.length;
    }
    this.#pool.hold(this, this.#chars + patches.length * PATCH_OVERHEAD_BYTES);
  }

  /** The patches from that state to the present one, joined by commas; `undefined` if they are gone or too long. */
  since(digest: string | undefined, mostChars = Infinity): string | undefined {
    const patches = this.#patches;
    const last = patches.at(-1);
    if (last && last.base === digest) return last.text.length > mostChars ? undefined : last.text;
    const start = patches.findLastIndex(({ base }) => base === digest);
    if (start === -1) return undefined;
    const missed = patches.slice(start).map(({ text }) => text);
    const text = this.#fold(missed.join(","));
    return text.length > mostChars ? undefined : text;
  }

  clear(): void {
    this.#patches = [];
    this.#chars = 0;
    this.#pool.release(this);
  }
}
