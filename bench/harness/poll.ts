import { setTimeout as sleep } from "node:timers/promises";

const INTERVAL_MS = 100;
const RETRY_LIMIT = 50;

/** Repeats a check until it stops throwing; the last attempt's error is the caller's. */
export async function eventually(check: () => void | Promise<void>): Promise<void> {
  for (let retry = 0; retry < RETRY_LIMIT; retry += 1) {
    try {
      return await check();
    } catch {
      await sleep(INTERVAL_MS);
    }
  }
  await check();
}
