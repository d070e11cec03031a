import { fail } from "../../values/errors.ts";
import type { Environment } from "../environment.ts";

/** Ends a user's clients in every tab and erases their partition. It works for a client that has ended too. */
export async function signOut(
  { storage, partitionName }: Environment,
  discardPending: boolean,
  client: { hasPending(): boolean; end(): void },
): Promise<void> {
  const partition = storage.open(partitionName, { onSignOut() {}, onReset() {} });
  try {
    if (!discardPending && ((await partition.read("queue/")).length > 0 || client.hasPending())) {
      fail(
        "conflict",
        "Writes are still pending. Await waitForSync() first, or pass { discardPending: true }.",
      );
    }
    client.end();
    partition.announceSignOut();
    await partition.write(new Map(), [""]);
  } finally {
    partition.close();
  }
}
