import { globSync } from "node:fs";
import { root, sourceProjects, tsc } from "./tsc.js";

// Each example is a program of its own, because an augmentation of `Register` is global.
const exampleProjects = globSync("examples/*/*/tsconfig.json", { cwd: root });

for (const project of [...sourceProjects, ...exampleProjects]) {
  if (!tsc(project)) process.exitCode = 1;
}
