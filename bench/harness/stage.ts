import { isDeepStrictEqual } from "node:util";
import type { Driver, ReadNotes, SetTitle } from "./contender.ts";
import { createLine, type Line, type OnFrame } from "./line.ts";
import { eventually } from "./poll.ts";
import type { Server } from "./server.ts";
import { Sightings, titleOfWrite } from "./sightings.ts";
import { selectNotes, type Note, type NoteQuery, type Workload } from "./workloads.ts";

const STEP_TIMEOUT_MS = 120_000;

/** One contender's server and clients on one workload, with a model of what they should hold. */
export class Stage {
  readonly server: Server;
  readonly sightings = new Sightings();
  readonly #driver: Driver;
  readonly #workload: Workload;
  readonly #deflate: boolean;
  readonly #expectedNotes: Map<string, Note>;
  readonly #subscribersByNoteId = new Map<string, number[]>();
  readonly #subscribers: { line: Line; query: NoteQuery; read: ReadNotes }[] = [];
  readonly #writers: SetTitle[] = [];
  readonly #lines: Line[] = [];
  readonly #fault = Promise.withResolvers<Error>();
  #writeCount = 0;

  constructor(server: Server, driver: Driver, workload: Workload, deflate: boolean) {
    this.server = server;
    this.#driver = driver;
    this.#workload = workload;
    this.#deflate = deflate;
    this.#expectedNotes = new Map(workload.notes.map((note) => [note.id, note]));
  }

  /** Fails a step that would otherwise hang on a closed socket or a lost write. */
  async guard<Result>(step: Promise<Result>): Promise<Result> {
    const timer = setTimeout(() => {
      this.#fault.resolve(new Error(`A step took over ${STEP_TIMEOUT_MS} ms`));
    }, STEP_TIMEOUT_MS);
    const failure = this.#fault.promise.then((error) => Promise.reject(error));
    return Promise.race([failure, step]).finally(() => clearTimeout(timer));
  }

  async seed(): Promise<void> {
    const line = this.addLine();
    await this.#driver.seed(line, this.#workload.notes);
    // Left open, its socket would be one more for a broadcasting contender to serve.
    line.close();
  }

  async connectSubscribers(): Promise<void> {
    for (const [subscriber, query] of this.#workload.queries.entries()) {
      const line = this.addLine((text) => this.sightings.observeFrame(subscriber, text));
      this.#subscribers.push({ line, query, read: await this.#driver.subscribe(line, query) });
      for (const { id } of selectNotes(this.#workload.notes, query)) {
        this.#subscribersByNoteId.set(id, [...this.#subscribersOf(id), subscriber]);
      }
    }
  }

  async connectWriters(writerCount: number): Promise<void> {
    for (let writer = 0; writer < writerCount; writer += 1) {
      this.#writers.push(await this.#driver.connectWriter(this.addLine()));
    }
  }

  /** Resolves once the next write is acknowledged and every affected subscriber has received it. */
  async write(lane: number): Promise<void> {
    const note = cyclicAt(this.#workload.writtenNotes, this.#writeCount);
    const title = titleOfWrite(this.#writeCount);
    this.#writeCount += 1;
    this.#expectedNotes.set(note.id, { ...note, title });
    await Promise.all([
      this.sightings.waitUntilSeen(title, this.#subscribersOf(note.id)),
      cyclicAt(this.#writers, lane)(note, title),
    ]);
  }

  subscriberWireBytes(): number {
    return this.#subscribers.reduce((sum, { line }) => sum + line.receivedWireBytes(), 0);
  }

  async verify(): Promise<void> {
    for (const { query, read } of this.#subscribers) await this.#verifySubscriber(query, read);
    // Only a newcomer shows that the server kept a write which nobody was watching.
    const { color } = cyclicAt(this.#workload.writtenNotes, this.#writeCount - 1);
    const query: NoteQuery = { kind: "color", color };
    await this.#verifySubscriber(query, await this.#driver.subscribe(this.addLine(), query));
  }

  async close(): Promise<void> {
    this.#driver.dispose?.();
    for (const line of this.#lines) line.close();
    await this.server.stop();
  }

  async #verifySubscriber(query: NoteQuery, read: ReadNotes): Promise<void> {
    const expected = selectNotes(this.#expectedNotes.values(), query);
    await eventually(() => {
      if (!isDeepStrictEqual(read().map(withoutSystemFields), expected)) {
        throw new Error(`A subscriber to ${JSON.stringify(query)} ended with the wrong rows`);
      }
    });
  }

  #subscribersOf(noteId: string): number[] {
    return this.#subscribersByNoteId.get(noteId) ?? [];
  }

  addLine(onFrame: OnFrame = () => {}): Line {
    const line = createLine({ deflate: this.#deflate, onFrame, onFault: this.#fault.resolve });
    this.#lines.push(line);
    return line;
  }
}

function withoutSystemFields({ id, color, title, body, updatedAt }: Note): Note {
  return { id, color, title, body, updatedAt };
}

function cyclicAt<Item>(items: readonly Item[], index: number): Item {
  return items.at(index % items.length) as Item;
}
