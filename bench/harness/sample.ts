import { setTimeout as sleep } from "node:timers/promises";
import { WRITES_IN_FLIGHT, type Mode } from "./scenarios.ts";
import type { Stage } from "./stage.ts";

export interface Sample {
  latenciesMs: number[];
  writesPerSecond: number;
  serverCpuMsPerWrite: number;
  /** All the clients share one thread, so this caps throughput too. */
  clientCpuMsPerWrite: number;
  /** Payload per write and affected subscriber; null when no subscriber is affected. */
  bytesPerSubscriber: number | null;
  /** Everything that all subscribers received, affected or not, after compression. */
  wireBytesPerWrite: number;
}

/** Work that trails the last write, such as reading clients' receipts, belongs to the sample. */
const SETTLE_MS = 20;

/** Starts writes for `durationMs`, then waits for those in flight. */
export async function takeSample(stage: Stage, mode: Mode, durationMs: number): Promise<Sample> {
  const latenciesMs: number[] = [];
  const before = readCounters(stage);
  const startMs = performance.now();

  async function runLane(lane: number): Promise<void> {
    do {
      const sentMs = performance.now();
      await stage.write(lane);
      latenciesMs.push(performance.now() - sentMs);
    } while (performance.now() - startMs < durationMs);
  }

  const lanes = Array.from({ length: WRITES_IN_FLIGHT[mode] }, (_, lane) => runLane(lane));
  await stage.guard(Promise.all(lanes));
  const elapsedMs = performance.now() - startMs;
  await sleep(SETTLE_MS);

  const after = readCounters(stage);
  const increase = (counter: keyof typeof after): number => after[counter] - before[counter];
  const writeCount = latenciesMs.length;
  const deliveryCount = increase("deliveryCount");
  return {
    latenciesMs,
    writesPerSecond: (writeCount / elapsedMs) * 1000,
    serverCpuMsPerWrite: increase("serverCpuMs") / writeCount,
    clientCpuMsPerWrite: increase("clientCpuMs") / writeCount,
    bytesPerSubscriber: deliveryCount > 0 ? increase("deliveryBytes") / deliveryCount : null,
    wireBytesPerWrite: increase("wireBytes") / writeCount,
  };
}

function readCounters(stage: Stage) {
  const { user, system } = process.cpuUsage();
  return {
    serverCpuMs: stage.server.readCpuMs(),
    clientCpuMs: (user + system) / 1000,
    deliveryCount: stage.sightings.deliveryCount,
    deliveryBytes: stage.sightings.deliveryBytes,
    wireBytes: stage.subscriberWireBytes(),
  };
}
