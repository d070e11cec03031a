import { diff } from "../../protocol/diff.ts";
import type { PageWindow, Result } from "../../protocol/messages.ts";
import type { Principal } from "../../schema/register.ts";
import type { Json } from "../../values/value.ts";
import { History } from "./history.ts";
import type { Memory } from "./memory.ts";
import { resultDigest } from "./result-digest.ts";
import type { View } from "./view.ts";

/** One party's interest in a query. */
export interface Subscriber {
  readonly path: string;
  readonly args: Json;
  readonly window?: PageWindow | undefined;
  readonly principal: Principal | null;
  /** Equal for principals with the same id and claims. */
  readonly identity: string;
  /** Whether internal queries are within reach. */
  readonly trusted: boolean;
  /** Which run it shares; set by `LiveQueries`. */
  query?: LiveQuery | undefined;
  /** Called whenever `query`, or its result, may have changed. */
  resultChanged(query: LiveQuery): void;
}

/** A result is held as text and as a tree, which takes about twice as much. */
const HELD_BYTES_PER_CHAR = 3;

/** The latest run of a query, shared by every subscriber to whom it applies. */
export class LiveQuery {
  readonly key: string;
  readonly subscribers = new Set<Subscriber>();
  readonly history: History;
  views: View[] = [];
  digest = "";
  bytes = 0;
  errorCode: string | undefined;
  isStale = true;
  /** For access checks, which may not rest on a digest, and must outlast the value. */
  isTrue = false;
  /** The text of its `Result`. Under memory pressure only the digest is kept. */
  text: string | undefined;
  #value: Json | undefined;
  readonly #memory: Memory;

  constructor(key: string, memory: Memory) {
    this.key = key;
    this.history = new History(memory.histories);
    this.#memory = memory;
  }

  update(result: Result, text: string): void {
    // An internal error has a new request id each time, and is no news.
    const isInternal = "error" in result && result.error.code === "internal";
    const digest = text === this.text ? this.digest : resultDigest(isInternal ? "internal" : text);
    const value = "value" in result ? result.value : undefined;
    if (digest !== this.digest) {
      const patch = this.#value === undefined || value === undefined ? undefined : diff(this.#value, value);
      if (patch) this.history.add(this.digest, JSON.stringify(patch));
      else this.history.clear();
    }
    this.digest = digest;
    this.bytes = text.length;
    this.errorCode = "error" in result ? result.error.code : undefined;
    this.isStale = false;
    this.isTrue = value === true;
    this.#memory.values.hold(this, text.length * HELD_BYTES_PER_CHAR);
    this.text = text;
    this.#value = value;
  }

  forgetValue(): void {
    this.text = this.#value = undefined;
    this.#memory.values.release(this);
  }
}
