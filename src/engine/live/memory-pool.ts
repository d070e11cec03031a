/** A share of the memory budget, for things that can be made again. The least recently stored go first. */
export class MemoryPool<Owner> {
  usedBytes = 0;
  readonly #sizes = new Map<Owner, number>();
  readonly #capacityBytes: number;
  readonly #evict: (owner: Owner) => void;

  constructor(capacityBytes: number, evict: (owner: Owner) => void) {
    this.#capacityBytes = capacityBytes;
    this.#evict = evict;
  }

  /** The newest entry stays even if it alone is too large, so that it can be used once. */
  hold(owner: Owner, bytes: number): void {
    this.release(owner);
    if (this.usedBytes + bytes > this.#capacityBytes) this.shrinkTo(this.#capacityBytes - bytes);
    this.#sizes.set(owner, bytes);
    this.usedBytes += bytes;
  }

  release(owner: Owner): void {
    this.usedBytes -= this.#sizes.get(owner) ?? 0;
    this.#sizes.delete(owner);
  }

  shrinkTo(bytes = this.#capacityBytes): void {
    if (this.usedBytes <= bytes) return;
    for (const owner of this.#sizes.keys()) {
      this.release(owner);
      this.#evict(owner);
      if (this.usedBytes <= bytes) return;
    }
  }
}
