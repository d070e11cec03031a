import type { RowOperation } from "../../protocol/messages.ts";
import { applyRowOperation, idOfOperation } from "../../protocol/row-operations.ts";
import { RowImage, type WireRow } from "../../values/row-image.ts";
import type { JsonObject } from "../../values/value.ts";

type RowEdit = Exclude<RowOperation, string | WireRow>;

const isEdit = (operation: RowOperation): operation is RowEdit =>
  typeof operation !== "string" && typeof operation[3] !== "number";

function merge(first: RowOperation | undefined, second: RowOperation): RowOperation {
  if (first === undefined || !isEdit(second)) return second;
  if (!isEdit(first)) {
    const { id, sequence, createdMs, updatedMs, fields } = applyRowOperation(
      new RowImage(...(first as WireRow)),
      second,
    )!;
    return [id, sequence, createdMs, updatedMs, fields];
  }
  const [id, sequence, updatedMs, laterSet, laterUnset = []] = second;
  const set: JsonObject = { ...first[3], ...laterSet };
  for (const key of laterUnset) delete set[key];
  const unset = [...new Set([...(first[4] ?? []), ...laterUnset])].filter((key) => !Object.hasOwn(set, key));
  return unset.length > 0 ? [id, sequence, updatedMs, set, unset] : [id, sequence, updatedMs, set];
}

/**
 * Reduces comma-joined row operations to one a row. Anyone can offer the digest of a past state, the empty
 * one for example, so history must not show values that were overwritten or deleted before they had access.
 */
export function netOperations(text: string): string {
  const operations = JSON.parse(`[${text}]`) as RowOperation[];
  const byId = new Map<string, RowOperation>();
  for (const operation of operations) {
    const id = idOfOperation(operation);
    byId.set(id, merge(byId.get(id), operation));
  }
  return byId.size === operations.length ? text : JSON.stringify([...byId.values()]).slice(1, -1);
}
