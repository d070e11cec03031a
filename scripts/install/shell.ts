import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const COMMAND_TIMEOUT_MS = 10 * 60_000;
const START_TIMEOUT_MS = 120_000;

export const scratch = mkdtempSync(join(tmpdir(), "tidewire-install-"));

// Users have no micromamba, so here it fails.
const stubs = join(scratch, "stubs");
mkdirSync(stubs);
writeFileSync(join(stubs, "micromamba"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });

/** A user's environment: nothing of the checkout, nor of the npm script that runs this. */
function environmentOn(node: string) {
  const path = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes("node_modules"));
  const isOurs = /^npm_(package_|lifecycle_|config_local_prefix|node_execpath|execpath|command)|^NODE$/;
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !isOurs.test(name))),
    PATH: [stubs, dirname(node), ...path].join(delimiter),
    WRANGLER_REGISTRY_PATH: join(scratch, "registry"),
    WRANGLER_LOG_PATH: join(scratch, "logs"),
  };
}

function runExpecting(expectedStatus: number, cwd: string, [command, ...args]: string[], node: string) {
  const startMs = performance.now();
  const options = { cwd, env: environmentOn(node), encoding: "utf8", timeout: COMMAND_TIMEOUT_MS } as const;
  const { status, stdout, stderr, error } = spawnSync(command!, args, options);
  const line = [command, ...args].join(" ");
  if (status !== expectedStatus) {
    const problem = `${line} exited with ${status}, not ${expectedStatus}, in ${cwd}`;
    throw new Error(`${problem}:\n${stdout}${stderr}`, { cause: error });
  }
  const seconds = ((performance.now() - startMs) / 1000).toFixed(0);
  console.log(`  ${line}${status === 0 ? "" : " fails, as it should"} (${seconds} s)`);
  return stdout;
}

/** Gives the command's standard output, and throws with all of its output if it fails. */
export function run(cwd: string, command: string[], node = process.execPath) {
  return runExpecting(0, cwd, command, node);
}

/** As `run`, for a command that must fail. */
export function runFailing(cwd: string, command: string[]) {
  return runExpecting(1, cwd, command, process.execPath);
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return String(port);
}

/** Runs a server that takes `--port` for as long as `visit` needs it. */
export async function serving(
  cwd: string,
  [command, ...args]: string[],
  visit: (url: string) => Promise<void>,
) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  // In a group of its own, so that its workerd ends with it.
  const child = spawn(command!, [...args, "--port", port], {
    cwd,
    env: environmentOn(process.execPath),
    detached: true,
  });
  const closed = once(child, "close");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const stop = () => child.exitCode === null && process.kill(-child.pid!, "SIGKILL");
  const interrupt = () => (stop(), process.exit(130));
  process.once("SIGINT", interrupt);
  const line = [command, ...args].join(" ");
  try {
    const signal = AbortSignal.timeout(START_TIMEOUT_MS);
    while (!(await fetch(url, { signal }).catch(() => undefined))?.ok) {
      if (child.exitCode !== null) throw new Error("It exited.");
      await sleep(250, undefined, { signal });
    }
    await visit(url);
    console.log(`  ${line}`);
  } catch (cause) {
    throw new Error(`${line} failed in ${cwd}:\n${output}`, { cause });
  } finally {
    process.off("SIGINT", interrupt);
    stop();
    await closed;
  }
}
