import { createInterface } from "node:readline/promises";
import { CliError } from "./failure.ts";
import { tell } from "./output.ts";

/** Asks before something is destroyed. Input that ends without an answer, as a script's does, is a no. */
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
