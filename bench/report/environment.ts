import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism, cpus, loadavg } from "node:os";
import manifest from "../package.json" with { type: "json" };

/** What a reader needs in order to compare two runs. */
export function describeEnvironment() {
  const workerdManifestPath = createRequire(import.meta.url).resolve("workerd/package.json");
  const workerd = JSON.parse(readFileSync(workerdManifestPath, "utf8")) as { version: string };
  return {
    startedAt: new Date().toISOString(),
    cpuModel: cpus()[0]?.model,
    coreCount: availableParallelism(),
    loadAverageAtStart: loadavg()[0],
    versions: { node: process.versions.node, workerd: workerd.version, ...manifest.dependencies },
  };
}
