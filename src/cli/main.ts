#!/usr/bin/env node
import { CommanderError } from "commander";
import { EXIT, reportFailure } from "./failure.ts";
import { printJson } from "./output.ts";
import { createProgram } from "./program.ts";

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  process.exit(error.code === "EPIPE" ? EXIT.ok : reportFailure(error, false));
});

const program = createProgram();
try {
  await program.parseAsync();
} catch (error) {
  // Not from the parsed options, since parsing may be what failed.
  const isJson = process.argv.includes("--json");
  if (!(error instanceof CommanderError)) process.exitCode = reportFailure(error, isJson);
  else if (error.exitCode !== 0) {
    process.exitCode = EXIT.usage;
    if (isJson) printJson({ error: { code: "usage", message: error.message.replace(/^error: /, "") } });
  }
}
