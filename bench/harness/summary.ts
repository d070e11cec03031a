import type { Sample } from "./sample.ts";

export interface Summary extends Omit<Sample, "latenciesMs"> {
  writeCount: number;
  latencyP50Ms: number;
  latencyP99Ms: number;
  /** Shows how far to trust the median. */
  serverCpuMsPerWriteByRound: number[];
}

/** The median of each figure. Latencies are pooled, as one round has too few for a p99. */
export function summarize(samples: Sample[]): Summary {
  const latenciesMs = samples.flatMap((sample) => sample.latenciesMs);
  const serverCpuMs = samples.map((sample) => sample.serverCpuMsPerWrite);
  const bytes = samples.flatMap((sample) => sample.bytesPerSubscriber ?? []);
  return {
    writeCount: latenciesMs.length,
    writesPerSecond: median(samples.map((sample) => sample.writesPerSecond)),
    latencyP50Ms: median(latenciesMs),
    latencyP99Ms: quantile(latenciesMs, 0.99),
    serverCpuMsPerWrite: median(serverCpuMs),
    serverCpuMsPerWriteByRound: serverCpuMs,
    clientCpuMsPerWrite: median(samples.map((sample) => sample.clientCpuMsPerWrite)),
    bytesPerSubscriber: bytes.length > 0 ? median(bytes) : null,
    wireBytesPerWrite: median(samples.map((sample) => sample.wireBytesPerWrite)),
  };
}

export function median(values: number[]): number {
  return quantile(values, 0.5);
}

/** By nearest rank, so the result is always a value that was measured. */
function quantile(values: number[], fraction: number): number {
  const sorted = values.toSorted((left, right) => left - right);
  return sorted[Math.ceil(sorted.length * fraction) - 1] ?? Number.NaN;
}
