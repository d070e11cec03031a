import { getSystemErrorMap } from "node:util";
import { CliError } from "./failure.ts";

/** Words a failure of the file system around the path that the user gave. Any other error stays as it is. */
export function fileError(error: unknown, verb: "read" | "write", file: string): unknown {
  const { errno } = error as NodeJS.ErrnoException;
  const reason = errno === undefined ? undefined : getSystemErrorMap().get(errno)?.[1];
  if (!reason) return error;
  return new CliError("file_error", `Cannot ${verb} "${file}": ${reason}.`);
}
