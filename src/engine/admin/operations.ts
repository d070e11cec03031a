import * as z from "zod/mini";
import { fail } from "../../values/errors.ts";
import { getField } from "../../values/value.ts";
import { beginExport, readExport } from "./export.ts";
import { operation, type AdminOperation } from "./operation.ts";
import { runFunction } from "./run-function.ts";
import { storeStatus } from "./status.ts";

const nothing = z.strictObject({});

/** Each is served at `POST /tidewire/admin/stores/:storeId/:name`. */
const OPERATIONS: Record<string, AdminOperation> = {
  status: operation(nothing, storeStatus),
  functions: operation(nothing, ({ core }) =>
    Array.from(core.app.registry.byPath, ([path, { kind, internal }]) => ({
      path,
      kind,
      isInternal: Boolean(internal),
    })),
  ),
  run: runFunction,
  kick: operation(
    z.strictObject({ principalId: z.string(), reason: z.optional(z.string()) }),
    (store, { principalId, reason = "Kicked by an administrator." }) => ({
      kicked: store.kick(principalId, reason),
    }),
  ),
  "export.begin": operation(nothing, beginExport),
  "export.read": operation(z.strictObject({ exportId: z.string(), page: z.int() }), readExport),
};

export function findOperation(name: string): AdminOperation {
  return (
    getField(OPERATIONS, name) ??
    fail("not_found", `There is no admin operation "${name}". Use the same Tidewire version as the Worker.`)
  );
}
