import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const METER_URL = new URL("../workers/meter.ts", import.meta.url);

export async function bundleWorker(workerUrl: URL, { metered }: { metered: boolean }): Promise<string> {
  const worker = importSpecifier(workerUrl);
  const entry = metered
    ? `import worker, { Store as Unmetered } from ${worker};
       import { meterStore, meterWorker } from ${importSpecifier(METER_URL)};
       export const Store = meterStore(Unmetered);
       export default meterWorker(worker);`
    : `export { default, Store } from ${worker};`;
  const { outputFiles } = await build({
    stdin: { contents: entry, resolveDir: import.meta.dirname },
    bundle: true,
    write: false,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*"],
    logLevel: "silent",
  });
  return outputFiles.map((file) => file.text).join("");
}

function importSpecifier(url: URL): string {
  return JSON.stringify(fileURLToPath(url));
}
