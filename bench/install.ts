import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import manifest from "./package.json" with { type: "json" };

/** The rivals are large, so they are installed on first use and not with the repository. */
export function installMissingDependencies(): void {
  const isCurrent = Object.entries(manifest.dependencies).every(
    ([name, version]) => readInstalledVersion(name) === version,
  );
  if (isCurrent) return;
  console.error("Installing the benchmark's dependencies");
  execFileSync("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"], {
    cwd: import.meta.dirname,
    stdio: ["ignore", process.stderr, process.stderr],
  });
}

function readInstalledVersion(name: string): string | undefined {
  const url = new URL(`node_modules/${name}/package.json`, import.meta.url);
  if (!existsSync(url)) return undefined;
  return (JSON.parse(readFileSync(url, "utf8")) as { version: string }).version;
}
