// node --conditions=tidewire-source scripts/reconnect-at-once.ts
// Needs about 5,000 open files (ulimit -n).
import { DEFAULT_LIMITS } from "../src/values/limits.ts";
import { deploy } from "../test/integration/access/deployment.ts";
import { reconnectAtOnce } from "../test/integration/access/reconnect-at-once.ts";

const SOCKETS = 2000;
const inMib = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

const server = await deploy();
try {
  const { waves, peakBytes, logs } = await reconnectAtOnce(server, { sockets: SOCKETS, rows: 200 });
  console.table(waves);
  console.log(`The store counted at most ${inMib(peakBytes)} of its ${inMib(DEFAULT_LIMITS.memoryBytes)}.`);
  for (const entry of logs) console.log(entry);
  const isRight = waves.every(({ current }) => current === SOCKETS) && logs.length === 0;
  if (!isRight || peakBytes > DEFAULT_LIMITS.memoryBytes) process.exitCode = 1;
} finally {
  await server.stop();
}
