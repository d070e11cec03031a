import { spawnSync } from "node:child_process";
import { globSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { repositoryRoot } from "../support/bundle.ts";

// Each folder is a program of its own, because an augmentation of `Register` is global.
const projects = globSync("*/tsconfig.json", { cwd: import.meta.dirname });
const compiler = join(repositoryRoot, "node_modules/typescript/bin/tsc");

test.each(projects)("%s fails to compile exactly where it says it should", (project) => {
  const { status, stdout, stderr } = spawnSync(process.execPath, [compiler, "--project", project], {
    cwd: import.meta.dirname,
    encoding: "utf8",
  });
  expect(stdout + stderr).toBe("");
  expect(status).toBe(0);
});
