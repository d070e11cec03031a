import type { Host, SqlValue } from "../engine/host.ts";
import { fail } from "../values/errors.ts";
import { systemRuntime } from "../values/runtime.ts";
import { codeVersionOf, NEEDS_SQLITE, NEEDS_VERSION_METADATA, reportingHost } from "./bindings.ts";
import { removeFiles } from "./files/bucket.ts";

function sqlOf(storage: DurableObjectStorage): SqlStorage {
  try {
    // Only a SQLite-backed object can answer this.
    void storage.sql.databaseSize;
    return storage.sql;
  } catch {
    return fail("invalid_definition", NEEDS_SQLITE);
  }
}

/** A Durable Object as the engine's host. */
export function durableHost(state: DurableObjectState, env: object): Host {
  const { storage } = state;
  const sql = sqlOf(storage);
  const storeId = state.id.name ?? fail("invalid_definition", "Reach a store by name, through getStore.");
  const reporting = reportingHost(env, storeId);
  const codeVersion = codeVersionOf(env);
  if (!codeVersion)
    reporting.log({ level: "warn", event: "missing_binding", storeId, message: NEEDS_VERSION_METADATA });
  return {
    ...reporting,
    codeVersion: codeVersion ?? systemRuntime.randomId(),
    sql: {
      run: <Row extends SqlValue[]>(statement: string, ...parameters: SqlValue[]) =>
        Array.from(sql.exec(statement, ...parameters).raw<Row>()),
      transaction: (work) => storage.transactionSync(work),
    },
    sockets: () => state.getWebSockets(),
    setAlarm: (atMs) => void (atMs === undefined ? storage.deleteAlarm() : storage.setAlarm(atMs)),
    sync: () => storage.sync(),
    removeFiles: (ids) => removeFiles(env, storeId, ids),
  };
}
