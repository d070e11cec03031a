import { findOperation } from "../../engine/admin/operations.ts";
import { errorForCaller } from "../../engine/report.ts";
import type { Result } from "../../protocol/messages.ts";
import { isJsonObject } from "../../values/value.ts";
import { reportingHost } from "../bindings.ts";
import type { StoreSlot } from "../store-slot.ts";
import { parseJson } from "./input.ts";
import { deleteStore, finishRestore, noSuchStore, startRestore } from "./lifecycle.ts";

async function runOperation(slot: StoreSlot, name: string, input: unknown): Promise<Result> {
  slot.assertInService();
  if (name === "delete") return deleteStore(slot);
  if (name === "restore") return startRestore(slot, input);
  if (name === "restore.finish") return finishRestore.run(slot.store, input);
  const operation = findOperation(name);
  if (!operation.createsStore && !slot.exists) noSuchStore(slot);
  const result = await operation.run(slot.store, input);
  if (name === "status" && "value" in result && isJsonObject(result.value))
    result.value.databaseBytes = slot.state.storage.sql.databaseSize;
  return result;
}

/** Runs an operation in the store's object. Never rejects, since RPC would strip an error of its code. */
export async function administer(slot: StoreSlot, name: string, inputText: string): Promise<Result> {
  try {
    return await runOperation(slot, name, parseJson(inputText, "The request's body"));
  } catch (error) {
    return {
      error: errorForCaller(slot.app, reportingHost(slot.env, slot.state.id.name ?? ""), error, "admin"),
    };
  }
}
