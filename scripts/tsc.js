import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = join(fileURLToPath(import.meta.url), "../..");

/** Together these cover src/, each part with the globals of the place where it runs. */
export const sourceProjects = ["tsconfig/workers.json", "tsconfig/node.json", "tsconfig/portable.json"];

/** Compiles one project, printing its errors, and returns whether it had none. */
export function tsc(project, ...flags) {
  const compiler = join(root, "node_modules", "typescript", "bin", "tsc");
  const { status } = spawnSync(process.execPath, [compiler, "--project", project, ...flags], {
    cwd: root,
    stdio: "inherit",
  });
  if (status !== 0) console.error(`${project} does not compile.`);
  return status === 0;
}
