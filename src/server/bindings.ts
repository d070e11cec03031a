import { waitUntil } from "cloudflare:workers";
import type { LogEntry } from "../engine/host.ts";
import type { ReportingHost } from "../engine/report.ts";
import type { RegisteredEnv } from "../schema/register.ts";
import { fail } from "../values/errors.ts";
import { systemRuntime } from "../values/runtime.ts";
import type { StoreObject } from "./store-object.ts";

const STORE_BINDING = `[[durable_objects.bindings]]
name = "STORE"
class_name = "Store"

[exports.Store]
type = "durable-object"
storage = "sqlite"`;

export const NEEDS_SQLITE = `Tidewire's Durable Object needs SQLite storage. Declare it so in wrangler.toml:\n\n${STORE_BINDING}`;

export const NEEDS_VERSION_METADATA = `The binding CF_VERSION_METADATA is missing, so every client must resynchronise each time that a store wakes. Add to wrangler.toml:

[version_metadata]
binding = "CF_VERSION_METADATA"`;

export function storeStub(env: object, storeId: string): StoreObject {
  const namespace = (env as { STORE?: DurableObjectNamespace }).STORE;
  if (typeof namespace?.getByName !== "function") {
    fail("invalid_definition", `The binding STORE is missing. Add to wrangler.toml:\n\n${STORE_BINDING}`);
  }
  return namespace.getByName(storeId) as unknown as StoreObject;
}

export function codeVersionOf(env: object): string | undefined {
  return (env as { CF_VERSION_METADATA?: WorkerVersionMetadata }).CF_VERSION_METADATA?.id || undefined;
}

/** One line of JSON an entry, which Workers Logs can filter by field. */
export function logEntry(entry: LogEntry): void {
  console[entry.level](JSON.stringify(entry));
}

export function reportingHost(env: object, storeId: string): ReportingHost {
  return {
    storeId,
    env: env as RegisteredEnv,
    runtime: systemRuntime,
    log: logEntry,
    waitUntil: (work) => waitUntil(work),
  };
}
