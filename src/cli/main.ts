#!/usr/bin/env node
import { CommanderError } from "commander";
import { EXIT, reportFailure } from "./failure.ts";
import { createProgram } from "./program.ts";

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  process.exit(error.code === "EPIPE" ? EXIT.ok : reportFailure(error, false));
});

const program = createProgram();
try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  else process.exitCode = reportFailure(error, program.opts().json === true);
}
