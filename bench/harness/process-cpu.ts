import { readdirSync, readFileSync } from "node:fs";

/** From the scheduler's nanosecond counters, since /proc/PID/stat counts in 10 ms ticks. */
export function readCpuMs(pid: number): number {
  const threadCpuNs = readThreadFiles(pid, "schedstat").map((text) => Number.parseInt(text, 10));
  return threadCpuNs.reduce((sum, cpuNs) => sum + cpuNs, 0) / 1e6;
}

/** Miniflare does not tell the id of the process that it starts. */
export function listWorkerdChildren(): number[] {
  return readThreadFiles(process.pid, "children")
    .flatMap((text) => text.match(/\d+/g) ?? [])
    .map(Number)
    .filter((pid) => readFileSync(`/proc/${pid}/comm`, "utf8").trim() === "workerd");
}

function readThreadFiles(pid: number, fileName: string): string[] {
  const directory = `/proc/${pid}/task`;
  return readdirSync(directory).map((thread) => readFileSync(`${directory}/${thread}/${fileName}`, "utf8"));
}
