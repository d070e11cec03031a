import type { Store } from "../../engine/store.ts";
import { backoffMs } from "../../values/runtime.ts";
import { askDirectory } from "./directory.ts";

const LISTED_RECORD = "listed";
const ATTEMPTS = 6;

/** Enters a store in the directory, once in its life. No caller waits for this. Never rejects. */
export async function listStore({ core }: Store, isForced = false): Promise<void> {
  const { records, runtime, host } = core;
  for (let attempt = 1; ; attempt++) {
    try {
      if (!isForced && records.get(LISTED_RECORD)) return;
      await askDirectory(host.env, { type: "add", storeId: host.storeId });
      return records.put(LISTED_RECORD, true);
    } catch (error) {
      // The next waking tries again.
      if (attempt === ATTEMPTS) return void core.report(error, "directory");
      await scheduler.wait(backoffMs(runtime, attempt, 500, 30_000));
    }
  }
}
