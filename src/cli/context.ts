import type { Command } from "commander";
import { AdminClient } from "./admin-client.ts";
import { print, printJson } from "./output.ts";

/** What every command that talks to a deployment needs. */
export interface Context {
  admin: AdminClient;
  isJson: boolean;
  /** Prints a command's outcome, for a program or for a person. */
  report(value: unknown, text: string): void;
}

export function contextOf(program: Command): Context {
  const { url, json = false } = program.opts<{ url: string; json?: boolean }>();
  return {
    admin: new AdminClient(url),
    isJson: json,
    report: (value, text) => (json ? printJson(value) : print(text)),
  };
}
