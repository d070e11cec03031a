import { findOperation } from "../../engine/admin/operations.ts";
import { errorForCaller } from "../../engine/report.ts";
import type { Store } from "../../engine/store.ts";
import type { Result } from "../../protocol/messages.ts";
import type { App } from "../../schema/app.ts";
import { fail } from "../../values/errors.ts";
import { isJsonObject } from "../../values/value.ts";
import { reportingHost } from "../bindings.ts";
import { parseJson } from "./input.ts";

/** A store's Durable Object, as its administration sees it. */
export interface AdminTarget {
  readonly app: App;
  readonly env: object;
  readonly state: DurableObjectState;
  /** Opens the store, which creates it if need be. */
  open(): Store;
}

export function storeExists({ storage }: DurableObjectState): boolean {
  return storage.sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'tidewire_format'").toArray().length > 0;
}

/** Runs one of the engine's operations in the store's object. */
async function runOperation(target: AdminTarget, name: string, input: unknown): Promise<Result> {
  const { state } = target;
  const operation = findOperation(name);
  if (!operation.createsStore && !storeExists(state))
    fail("not_found", `There is no store "${state.id.name}". \`tidewire stores\` lists them.`);
  const result = await operation.run(target.open(), input);
  if (name === "status" && "value" in result && isJsonObject(result.value))
    result.value.databaseBytes = state.storage.sql.databaseSize;
  return result;
}

/** Never rejects, since RPC would strip an error of its code. */
export async function administer(target: AdminTarget, name: string, inputText: string): Promise<Result> {
  try {
    return await runOperation(target, name, parseJson(inputText, "The request's body"));
  } catch (error) {
    const host = reportingHost(target.env, target.state.id.name ?? "");
    return { error: errorForCaller(target.app, host, error, "admin") };
  }
}
