import { Matcher } from "../../db/matcher.ts";
import type { ReadKey } from "../../db/read-keys.ts";
import { checkAuth } from "../../db/run-mutation.ts";
import { SYNC_PATH, type Result } from "../../protocol/messages.ts";
import { segmentsIn, viewMarker } from "../../protocol/view-marker.ts";
import type { FunctionDefinition } from "../../schema/function-types.ts";
import { getOrCreate } from "../../values/collections.ts";
import type { KeyRange } from "../../values/key-range.ts";
import type { RowChange } from "../../values/row-image.ts";
import { utf8Length } from "../../values/text.ts";
import { canonicalText } from "../../values/value.ts";
import type { Core } from "../core.ts";
import { checkResultSize, QueryRun } from "../run-query.ts";
import { LiveQuery, type Subscriber } from "./live-query.ts";
import type { Memory } from "./memory.ts";
import type { View } from "./view.ts";
import { Views } from "./views.ts";
import { cutWindow } from "./window.ts";

/** A query outlives its last subscriber for a while, so that one who reconnects gets patches. */
const LINGER_MS = 120_000;
const MAX_LINGERING = 1000;
const MAX_LINGERING_KEY_CHARS = 4096;

/** Keeps every subscribed query equal to a fresh run of it, with as few runs as that takes. */
export class LiveQueries {
  readonly views: Views<LiveQuery>;
  readonly #core: Core;
  readonly #memory: Memory;
  readonly #byKey = new Map<string, LiveQuery>();
  readonly #matcher = new Matcher<LiveQuery>();
  readonly #unresolved = new Set<Subscriber>();
  readonly #lingeringSinceMs = new Map<LiveQuery, number>();
  readonly #requestKeys = new WeakMap<Subscriber, string>();

  constructor(core: Core, memory: Memory) {
    this.#core = core;
    this.#memory = memory;
    this.views = new Views(core, memory);
  }

  /** The subscriber hears its first result during the next `refresh`. */
  subscribe(subscriber: Subscriber): void {
    this.#requestKeys.set(
      subscriber,
      canonicalText([subscriber.path, subscriber.args, subscriber.window ?? null]),
    );
    this.#unresolved.add(subscriber);
  }

  unsubscribe(subscriber: Subscriber): void {
    this.#unresolved.delete(subscriber);
    this.#requestKeys.delete(subscriber);
    this.#detach(subscriber);
  }

  /** The committer's `Publisher`. */
  prepare(changes: RowChange[]): () => void {
    const applyToViews = this.views.prepare(changes, (query) => {
      const { rows, bytes } = sizeOf(query.views, query.bytes);
      if (rows > this.#core.limits.resultRows || bytes > this.#core.limits.resultBytes)
        this.invalidate(query);
    });
    return () => {
      applyToViews();
      for (const change of changes) this.#matcher.match(change, (query) => this.invalidate(query));
    };
  }

  get all(): Iterable<LiveQuery> {
    return this.#byKey.values();
  }

  /** What a query depends on, through its handler and its views. */
  keysOf(query: LiveQuery): ReadKey[] {
    return [...this.#matcher.keysOf(query), ...query.views.map(({ stretch }) => stretch)];
  }

  /** Visits the queries that a change will reach, and wakes none. */
  eachReader(change: RowChange, visit: (query: LiveQuery, key: ReadKey, isView: boolean) => void): void {
    this.#matcher.match(change, (query, key) => visit(query, key, false));
    this.views.eachHolder(change, (query, key) => visit(query, key, true));
  }

  invalidate(query: LiveQuery): void {
    if (query.isStale) return;
    query.isStale = true;
    for (const subscriber of query.subscribers) this.#unresolved.add(subscriber);
  }

  /** An index has become readable. Any query may have caught its absence, so all run again. */
  invalidateAll(): void {
    for (const query of this.#byKey.values()) this.invalidate(query);
  }

  /** With `loadViews` false, new views are not read until a write or a client needs them. */
  async refresh(loadViews = true): Promise<void> {
    for (const subscriber of this.#unresolved) {
      this.#unresolved.delete(subscriber);
      const key = this.#requestKeys.get(subscriber) as string;
      const fn = this.#admit(subscriber);
      const query =
        "kind" in fn
          ? (this.#fresh(key) ??
            this.#fresh(key + subscriber.identity) ??
            (await this.#run(fn, subscriber, key, loadViews)))
          : this.#constant(fn);
      // It may have left while the handler waited on something that it should not.
      if (this.#requestKeys.has(subscriber)) this.#attach(subscriber, query);
      else this.#lingerIfUnused(query);
    }
    this.#expireLingering();
  }

  /** The function to run, or this subscriber's result without a run. */
  #admit({ path, principal, trusted }: Subscriber): FunctionDefinition | Result {
    const core = this.#core;
    const { sync } = core.app;
    try {
      if (path === SYNC_PATH)
        return !sync || (sync.auth === "required" && !principal) ? { value: null } : sync;
      const fn = core.findFunction(path, "query", trusted);
      checkAuth(fn, principal);
      return fn;
    } catch (error) {
      return { error: core.errorForCaller(error, path) };
    }
  }

  #fresh(key: string): LiveQuery | undefined {
    const query = this.#byKey.get(key);
    return query?.isStale ? undefined : query;
  }

  #entry(key: string): LiveQuery {
    return getOrCreate(this.#byKey, key, () => new LiveQuery(key, this.#memory));
  }

  #constant(result: Result): LiveQuery {
    const text = JSON.stringify(result);
    const query = this.#entry(text);
    query.update(result, text);
    return query;
  }

  async #run(
    fn: FunctionDefinition,
    subscriber: Subscriber,
    key: string,
    loadViews: boolean,
  ): Promise<LiveQuery> {
    const core = this.#core;
    const earlierFault = core.sql.lastFault;
    const run = new QueryRun(core);
    const ranges: KeyRange[] = [];
    const views = new Set<View>();
    let query: LiveQuery | undefined;
    // Whether a run is shared is decided anew each time, by whether it looked at who is asking.
    const entry = (): LiveQuery =>
      (query ??= this.#entry(run.hasReadPrincipal ? key + subscriber.identity : key));
    let result: Result;
    let text: string;
    try {
      let value = await run.run(fn, subscriber.args, subscriber.principal, (segments) => {
        if (!subscriber.window) for (const { range } of segments) ranges.push(range);
        return viewMarker(segments);
      });
      if (subscriber.window) {
        value = cutWindow(core, value, subscriber.window, run.reader.keys);
        for (const { range } of segmentsIn(value)) ranges.push(range);
      }
      text = JSON.stringify((result = { value }));
      const ownBytes = utf8Length(text);
      checkResultSize(core.limits, ranges.length, ownBytes);
      for (const range of ranges) views.add(this.views.acquire(range, entry(), subscriber.path));
      if (loadViews) this.#load(views, ownBytes);
    } catch (error) {
      core.sql.throwFaultSince(earlierFault);
      text = JSON.stringify((result = { error: core.errorForCaller(error, subscriber.path) }));
    }
    core.sql.throwFaultSince(earlierFault);
    query = entry();
    const held = "value" in result ? views : new Set<View>();
    for (const view of [...query.views, ...views]) if (!held.has(view)) this.views.release(view, query);
    query.views = [...held];
    // A result that was too large recovers when its views' rows change.
    this.#matcher.watch(query, "value" in result ? run.reader.keys : [...run.reader.keys, ...ranges]);
    query.update(result, text);
    return query;
  }

  #load(views: Set<View>, ownBytes: number): void {
    let rows = 0;
    let bytes = ownBytes;
    for (const view of views) {
      const check = (): void => checkResultSize(this.#core.limits, rows + view.rowCount, bytes + view.bytes);
      this.views.load(view, check);
      check();
      rows += view.rowCount;
      bytes += view.bytes;
    }
  }

  #attach(subscriber: Subscriber, query: LiveQuery): void {
    if (subscriber.query !== query) {
      this.#detach(subscriber);
      subscriber.query = query;
      query.subscribers.add(subscriber);
      this.#lingeringSinceMs.delete(query);
    }
    subscriber.resultChanged(query);
  }

  #detach(subscriber: Subscriber): void {
    const { query } = subscriber;
    subscriber.query = undefined;
    if (query?.subscribers.delete(subscriber)) this.#lingerIfUnused(query);
  }

  #lingerIfUnused(query: LiveQuery): void {
    if (query.subscribers.size > 0) return;
    if (query.errorCode !== undefined || query.key.length > MAX_LINGERING_KEY_CHARS) this.#drop(query);
    else this.#lingeringSinceMs.set(query, this.#core.runtime.nowMs());
  }

  #expireLingering(): void {
    const nowMs = this.#core.runtime.nowMs();
    for (const [query, sinceMs] of this.#lingeringSinceMs) {
      if (this.#lingeringSinceMs.size <= MAX_LINGERING && nowMs - sinceMs < LINGER_MS) return;
      this.#drop(query);
    }
  }

  #drop(query: LiveQuery): void {
    this.#lingeringSinceMs.delete(query);
    this.#byKey.delete(query.key);
    this.#matcher.forget(query);
    for (const view of query.views) this.views.release(view, query);
    query.history.clear();
    query.forgetValue();
  }
}

function sizeOf(views: View[], ownBytes: number): { rows: number; bytes: number } {
  const size = { rows: 0, bytes: ownBytes };
  for (const view of views) {
    size.rows += view.rowCount;
    size.bytes += view.bytes;
  }
  return size;
}
