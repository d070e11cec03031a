// Runs before each npm script, so that a fresh clone needs no other step.
// Plain JavaScript with no dependencies: it must start on Node 20, before anything is installed.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

const root = realpathSync(join(import.meta.dirname, ".."));
// Outside node_modules, which `npm ci` empties.
const localNodePrefix = join(root, ".node");
const localNode = join(localNodePrefix, "bin", "node");

function fail(message) {
  console.error(message);
  process.exit(1);
}

function isNodeRecentEnough() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  return major >= 24 || (major === 22 && minor >= 19);
}

function installLocalNode() {
  console.error(`Node ${process.versions.node} cannot run the tools. Getting Node 24 from conda-forge…`);
  rmSync(localNodePrefix, { recursive: true, force: true });
  const { status } = spawnSync(
    "micromamba",
    ["create", "--yes", "--quiet", "--prefix", localNodePrefix, "--channel", "conda-forge", "nodejs=24"],
    { stdio: "inherit" },
  );
  if (status === 0) return;
  rmSync(localNodePrefix, { recursive: true, force: true });
  fail("micromamba is missing or failed. Install Node 24 (or 22.19 and up), then run this again.");
}

function readLockedPackages(path) {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).packages : {};
}

// Compares versions with npm's own record, so that neither a checkout nor an install by hand misleads it.
function areDependenciesCurrent() {
  const installed = readLockedPackages(join(root, "node_modules", ".package-lock.json"));
  return Object.entries(readLockedPackages(join(root, "package-lock.json"))).every(([path, locked]) =>
    path in installed ? installed[path].version === locked.version : path === "" || locked.optional,
  );
}

function installDependencies(node) {
  console.error("Installing dependencies…");
  // No dependency needs its install script, and our own would build dist/, which nothing here reads.
  const { status } = spawnSync("npm ci --include=dev --ignore-scripts --no-audit --no-fund", {
    cwd: root,
    env: { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH },
    shell: true,
    stdio: "inherit",
  });
  if (status !== 0) fail("Could not install the dependencies; npm's message is above.");
}

// npm puts node_modules/.bin first on the PATH of the script that follows.
function linkLocalNode() {
  const link = join(root, "node_modules", ".bin", "node");
  if (existsSync(link)) return;
  rmSync(link, { force: true });
  symlinkSync(join("..", "..", ".node", "bin", "node"), link);
}

// Once linked, the local Node runs this script too, and a reinstall must not lose the link.
const usesLocalNode = !isNodeRecentEnough() || process.execPath === localNode;

if (usesLocalNode && !existsSync(localNode)) installLocalNode();
if (!areDependenciesCurrent()) installDependencies(usesLocalNode ? localNode : process.execPath);
if (usesLocalNode) linkLocalNode();

// Imported only now, since it needs the dependencies.
const { bundleDashboard } = await import("./bundle-dashboard.js");
bundleDashboard();
