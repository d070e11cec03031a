import { createInterface } from "node:readline/promises";
import type { AdminClient } from "./admin-client.ts";
import { CliError } from "./failure.ts";
import { tell } from "./output.ts";

/** A store comes to be at its first use, so a mistyped id would otherwise pass unnoticed. */
export function creationOf(admin: AdminClient, storeId: string): string {
  return `This creates ${admin.describe(storeId)}, which does not exist yet.`;
}

/** Asks before a store is made or data is lost. Input that ends without an answer, as a script's does, is a no. */
export async function confirm(consequence: string, { yes }: { yes?: boolean }): Promise<void> {
  if (yes) return;
  tell(consequence);
  const lines = createInterface({ input: process.stdin, output: process.stderr, prompt: "Go on? [y/N] " });
  lines.prompt();
  const answer = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!process.stdin.isTTY) tell("");
  if (answer.done || !/^y(es)?$/i.test(answer.value.trim()))
    throw new CliError("declined", "Nothing was changed. Answer y, or pass --yes.");
}
