// Turns the dashboard's page into a module that holds it as one string, so that any bundler can put it in a Worker.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { root } from "./tsc.js";

const read = (path) => readFileSync(join(root, path), "utf8");
const hashOf = (text) => `sha256-${createHash("sha256").update(text).digest("base64")}`;

function bundle(entry) {
  const { outputFiles } = buildSync({
    absWorkingDir: root,
    entryPoints: [`src/dashboard/page/${entry}`],
    tsconfig: "tsconfig/dashboard-page.json",
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
  });
  return outputFiles[0].text;
}

export function bundleDashboard() {
  // A browser hashes the text with its line ends normalized.
  const licence = read("node_modules/preact/LICENSE").replaceAll("\r", "");
  const script = `/* Includes Preact.\n${licence}*/\n${bundle("main.tsx")}`;
  const style = bundle("styles/index.css");
  const html = read("src/dashboard/page/index.html")
    .replace("<!-- style -->", () => `<style>${style}</style>`)
    .replace("<!-- script -->", () => `<script type="module">${script}</script>`);
  const constants = Object.entries({ html, scriptHash: hashOf(script), styleHash: hashOf(style) }).map(
    ([name, text]) => `export const ${name}: string = ${JSON.stringify(text)};\n`,
  );
  const module = `// Written by scripts/bundle-dashboard.js from page/.\n${constants.join("")}`;
  const target = "src/dashboard/page.generated.ts";
  // A needless write would restart a running `wrangler dev`.
  if (!existsSync(join(root, target)) || read(target) !== module) writeFileSync(join(root, target), module);
}
