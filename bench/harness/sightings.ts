interface AwaitedWrite {
  waitingSubscribers: Set<number>;
  resolve: () => void;
}

const TITLE_PATTERN = /Edit \d{7}/g;

/** Unique to its write, so finding it in a frame shows delivery in any text protocol. */
export function titleOfWrite(writeIndex: number): string {
  return `Edit ${String(writeIndex).padStart(7, "0")}`;
}

/** Tracks which subscribers have yet to receive each write in flight. */
export class Sightings {
  /** Pairs of a write and an affected subscriber that has received it. */
  deliveryCount = 0;
  /** The payload of the frames that made those deliveries. */
  deliveryBytes = 0;
  readonly #awaitedByTitle = new Map<string, AwaitedWrite>();

  async waitUntilSeen(title: string, subscribers: readonly number[]): Promise<void> {
    if (subscribers.length === 0) return;
    await new Promise<void>((resolve) => {
      this.#awaitedByTitle.set(title, { waitingSubscribers: new Set(subscribers), resolve });
    });
  }

  observeFrame(subscriber: number, text: string): void {
    const countBefore = this.deliveryCount;
    for (const title of text.match(TITLE_PATTERN) ?? []) {
      const write = this.#awaitedByTitle.get(title);
      if (!write?.waitingSubscribers.delete(subscriber)) continue;
      this.deliveryCount += 1;
      if (write.waitingSubscribers.size > 0) continue;
      this.#awaitedByTitle.delete(title);
      write.resolve();
    }
    if (this.deliveryCount > countBefore) this.deliveryBytes += Buffer.byteLength(text);
  }
}
