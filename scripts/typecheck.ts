import { globSync } from "node:fs";
import { root, sourceProjects, tsc } from "./tsc.js";

// Each example is a program of its own, because an augmentation of `Register` is global.
const exampleProjects = globSync("examples/*/*/tsconfig.json", { cwd: root });
const benchProjects = ["bench/tsconfig.json", "bench/workers/tsconfig.json"];

for (const project of [
  ...sourceProjects,
  "tsconfig/dashboard-page.json",
  ...exampleProjects,
  ...benchProjects,
]) {
  if (!tsc(project)) process.exitCode = 1;
}
