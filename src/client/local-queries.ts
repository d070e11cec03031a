import { segmentsOf } from "../db/readable.ts";
import { Reader } from "../db/reader.ts";
import { entryKeyOf, readSegments } from "../db/scan.ts";
import { TableHandle } from "../db/table-handle.ts";
import type { EntryKey } from "../schema/plan-types.ts";
import { tableSpec } from "../schema/schema.ts";
import { messageOf } from "../values/errors.ts";
import { DEFAULT_LIMITS } from "../values/limits.ts";
import type { AnyRow, RowChange } from "../values/row-image.ts";
import { getField, isPlainObject } from "../values/value.ts";
import type { ClientCore } from "./client-core.ts";
import { endedError } from "./environment.ts";
import type { SubscriptionControl } from "./event-types.ts";
import type { Watcher } from "./watchers.ts";

/** A row with its place in a scan. */
export type Entry<R = AnyRow> = [key: EntryKey, row: R];

/** How a list of entries differs from the one before. `removed` has the entries as they were. */
export interface EntryChanges<R = AnyRow> {
  added: Entry<R>[];
  modified: Entry<R>[];
  removed: Entry<R>[];
}

interface Context {
  table(name: string): TableHandle;
}

export type Closure = (ctx: Context) => unknown;

/** Replaces plans by their rows, as a caller of a server query would receive them. */
function withRows(value: unknown, reader: Reader): unknown {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  if (Array.isArray(value)) return value.map((item) => withRows(item, reader));
  if (isPlainObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withRows(item, reader)]));
  const segments = segmentsOf(value);
  return segments ? [...readSegments(reader, segments)] : value;
}

/** Call within a task. */
async function runClosure(
  { environment, local }: ClientCore,
  closure: Closure,
  watcher?: Watcher,
): Promise<unknown> {
  const { options, principal, guard } = environment;
  const reader = new Reader({
    schema: options.schema,
    limits: DEFAULT_LIMITS,
    source: local.optimistic.shown,
  });
  const table = (name: string): TableHandle => new TableHandle(reader, name);
  const ctx = { table, principal, storeId: options.store, userId: principal?.id ?? null };
  try {
    return withRows(await guard.run(() => closure(ctx)), reader);
  } finally {
    reader.close();
    if (watcher && local.watchers.has(watcher)) local.watchers.matcher.watch(watcher, reader.keys);
  }
}

export function queryClosure(core: ClientCore, closure: Closure): Promise<unknown> {
  if (core.environment.isEnded) return Promise.reject(endedError());
  return core.environment.inTurn(() => runClosure(core, closure));
}

export function subscribeToClosure(
  core: ClientCore,
  closure: Closure,
  callback: (result: unknown) => unknown,
  {
    onError,
    dependsOn,
  }: { onError?: (error: unknown) => unknown; dependsOn?: (change: RowChange) => boolean } = {},
): SubscriptionControl {
  const { environment, local } = core;
  let runs = 0;
  const watcher: Watcher = {
    dependsOn,
    async notify() {
      let tell: () => unknown;
      try {
        const result = await runClosure(core, closure, watcher);
        tell = () => callback(result);
      } catch (error) {
        tell = () =>
          onError
            ? onError(error)
            : environment.reportBackground({ kind: "subscription", message: messageOf(error) });
      }
      if (local.watchers.has(watcher)) environment.call(tell);
      return runs++ > 0;
    },
  };
  if (!environment.isEnded) local.watchers.add(watcher);
  const refresh = (): Promise<void> =>
    environment.inTurn(async () => void (local.watchers.has(watcher) && (await watcher.notify())));
  return Object.assign(() => local.watchers.remove(watcher), { refresh });
}

/** Follows the rows whose id starts with `idPrefix`, in one table or in all. */
export function subscribeToEntries(
  core: ClientCore,
  only: string | undefined,
  idPrefix: string,
  callback: (entries: Entry[], changes: EntryChanges, ctx: { userId: string | null }) => unknown,
): SubscriptionControl {
  const { environment, local } = core;
  const { schema } = environment.options;
  let previous = new Map<string, Entry>();

  async function read(ctx: Context): Promise<Map<string, Entry>> {
    const present = [
      ...local.replica.rows.images.tables.keys(),
      ...local.optimistic.shown.changes.tables.keys(),
    ];
    // A newer server may send rows of a table that this schema lacks.
    const readable = present.filter((table) => !schema.strict || getField(schema.tables, table));
    const entries = new Map<string, Entry>();
    for (const table of only === undefined ? new Set(readable.sort()) : [only]) {
      for (const row of await ctx
        .table(table)
        .scan({ prefix: { itemKey: idPrefix } })
        .toArray()) {
        const key = JSON.stringify([table, row.id]);
        const old = previous.get(key);
        entries.set(key, old?.[1] === row ? old : [entryKeyOf(tableSpec(schema, table), row), row]);
      }
    }
    return entries;
  }

  function tell(result: unknown): unknown {
    const entries = result as Map<string, Entry>;
    const changes: EntryChanges = { added: [], modified: [], removed: [] };
    for (const [key, entry] of entries)
      if (previous.get(key) !== entry) changes[previous.has(key) ? "modified" : "added"].push(entry);
    for (const [key, entry] of previous) if (!entries.has(key)) changes.removed.push(entry);
    previous = entries;
    return callback([...entries.values()], changes, { userId: environment.principal?.id ?? null });
  }

  if (only !== undefined) tableSpec(schema, only);
  return subscribeToClosure(
    core,
    read,
    tell,
    only === undefined ? { dependsOn: ({ id }) => id.startsWith(idPrefix) } : {},
  );
}
