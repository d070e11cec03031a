import { join } from "node:path";
import { build, type BuildOptions } from "esbuild";

export const repositoryRoot = join(import.meta.dirname, "../..");

/** A module's path, absolute or from the repository's root, or its TypeScript source. */
export type Entry = string | { source: string };

/** Bundles in memory, for a browser unless told otherwise, with `tidewire` taken from src/. */
export async function bundle(entry: Entry, options: BuildOptions = {}) {
  const { outputFiles, metafile } = await build({
    ...(typeof entry === "string"
      ? { entryPoints: [entry] }
      : { stdin: { contents: entry.source, loader: "tsx", resolveDir: repositoryRoot } }),
    absWorkingDir: repositoryRoot,
    tsconfig: "tsconfig.json",
    bundle: true,
    format: "esm",
    target: "es2023",
    logLevel: "silent",
    ...options,
    write: false,
    metafile: true,
  });
  return { code: outputFiles[0]!.text, metafile };
}
