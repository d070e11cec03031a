import { runMutation } from "../../db/run-mutation.ts";
import { Transaction } from "../../db/transaction.ts";
import type { Result } from "../../protocol/messages.ts";
import type { FunctionDefinition } from "../../schema/function-types.ts";
import type { Principal } from "../../schema/register.ts";
import { AppError, TidewireError } from "../../values/errors.ts";
import type { Invocation } from "../../values/ids.ts";
import { exceeded } from "../../values/limits.ts";
import type { RowChange } from "../../values/row-image.ts";
import type { Json } from "../../values/value.ts";
import type { WireError } from "../../values/wire-error.ts";
import { createScheduler, type JobWrite } from "../background/scheduler.ts";
import type { Core } from "../core.ts";
import { bufferFileWrites } from "../files/file-writes.ts";
import type { Committer } from "./committer.ts";

export interface Call {
  path: string;
  args: Json;
  principal: Principal | null;
  /** Whether internal functions are within reach. */
  trusted: boolean;
  /** The client behind the call: `null` for an outside caller that is none, absent for the app's own code. */
  clientId?: string | null | undefined;
}

interface MutationCall extends Call {
  invocation: Invocation;
  /** A body to run in place of the function at `path`, which then only names it in logs. */
  unmounted?: Pick<FunctionDefinition, "handler">;
  /** Someone is waiting and will decide whether to retry, so `index_building` is thrown for them to see. */
  hasCaller?: boolean;
}

/** The first attempt is not recorded, so this many more make three. */
export const MAX_RECORDED_ATTEMPTS = 2;

export const KEEPS_RESETTING: WireError = {
  code: "internal",
  message:
    "The store was reset each time that this ran, so it was given up. It may use too much memory or CPU.",
};

/** Roughly what holding a change costs besides its text. */
const CHANGE_OVERHEAD_BYTES = 256;

function growthBytes(changes: RowChange[]): number {
  let bytes = 0;
  for (const { table, before, after } of changes)
    bytes += (after?.liveBytes(table) ?? 0) - (before?.liveBytes(table) ?? 0);
  return bytes;
}

/**
 * Runs a mutation and, if it succeeds, adds its writes to the batch as the next commit. "retry" means that
 * something passing was in its way, and that it has had no effect.
 */
export function mutate(core: Core, committer: Committer, call: MutationCall): Promise<Result | "retry"> {
  return core.observer
    ? core.observer.mutation(call, () => runIntoBatch(core, committer, call))
    : runIntoBatch(core, committer, call);
}

async function runIntoBatch(
  core: Core,
  committer: Committer,
  { path, args, principal, clientId, trusted, invocation, unmounted, hasCaller }: MutationCall,
): Promise<Result | "retry"> {
  const { batch } = committer;
  const { limits, sql } = core;
  const earlierFault = sql.lastFault;
  const nowMs = core.runtime.nowMs();
  const transaction = new Transaction({
    schema: core.app.schema,
    limits,
    source: batch.rows,
    assertReadable: core.reading.assertReadable,
    rowLimit: "mutationRowsRead",
    untracked: true,
    onLateUse: (error) => core.report(error, path),
    nowMs,
    sequence: batch.sequence + 1,
    nextRowId: (table) => invocation.nextRowId(table),
  });
  const jobWrites: JobWrite[] = [];
  const scheduler = createScheduler(
    core,
    () => nowMs,
    (write, bytes) => {
      transaction.assertOpen();
      transaction.countBytes(bytes);
      jobWrites.push(write);
    },
  );
  const fileWrites = bufferFileWrites(core, batch, { principal, clientId }, transaction);
  try {
    const fn = (unmounted as FunctionDefinition | undefined) ?? core.findFunction(path, "mutation", trusted);
    const { storeId } = core.host;
    const value = await runMutation(
      {
        fn,
        args: core.admitArguments(args),
        transaction,
        invocation,
        principal,
        storeId,
        nowMs,
        isServer: true,
        scheduler,
        files: fileWrites.files,
      },
      core.guard,
    );
    sql.throwFaultSince(earlierFault);
    const changes = transaction.overlay.list();
    const growth = growthBytes(changes);
    if (growth > 0 && batch.liveBytes + growth > limits.liveDataBytes) {
      exceeded(
        "liveDataBytes",
        limits,
        "The store's data",
        "Delete rows, or split the app over more stores.",
      );
    }
    for (const change of changes) batch.rows.apply(change);
    batch.jobWrites.push(...jobWrites);
    fileWrites.addToBatch();
    if (changes.length > 0) batch.sequence++;
    batch.liveBytes += growth;
    batch.heldBytes += transaction.bytesWritten + changes.length * CHANGE_OVERHEAD_BYTES;
    core.observer?.buffered(changes);
    return { value };
  } catch (error) {
    if (sql.lastFault !== earlierFault) core.report(sql.lastFault, path);
    const isBuilding =
      error instanceof TidewireError && !(error instanceof AppError) && error.code === "index_building";
    if (isBuilding && hasCaller) throw error;
    const isPassing = sql.lastFault !== earlierFault || isBuilding;
    return isPassing ? "retry" : { error: core.errorForCaller(error, path) };
  }
}
