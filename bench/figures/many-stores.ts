import { CONTENDERS } from "../contenders/index.ts";
import { createTidewireDriver } from "../contenders/tidewire.ts";
import { bundleWorker } from "../harness/bundle.ts";
import { startServer, type Server } from "../harness/server.ts";
import { Stage } from "../harness/stage.ts";
import { median } from "../harness/summary.ts";
import { slicedWorkload } from "../harness/workloads.ts";
import type { FigureOptions, Findings } from "./figure.ts";

const STORES = 200;
const WRITES_PER_SAMPLE = 2000;

/** Every store has one write in flight. */
async function cpuMsPerWrite(server: Server, stages: Stage[]): Promise<number> {
  const beforeMs = server.readCpuMs();
  const writeAll = async (stage: Stage): Promise<void> => {
    for (let count = 0; count < WRITES_PER_SAMPLE / stages.length; count++) await stage.write(0);
  };
  await Promise.all(stages.map((stage) => stage.guard(writeAll(stage))));
  return (server.readCpuMs() - beforeMs) / WRITES_PER_SAMPLE;
}

/** The stores use the same ids and colours, so anything that they shared would show as wrong rows. */
export async function measureManyStores({ rounds }: FigureOptions): Promise<Findings> {
  const server = await startServer(await bundleWorker(CONTENDERS.views.workerUrl, { metered: false }));
  const shared = { ...server, stop: async () => {} };
  const stages: Stage[] = [];
  try {
    for (let index = 0; index < STORES; index++) {
      const workload = slicedWorkload(1);
      for (const note of workload.notes) note.body = `Store ${index}`.padEnd(note.body.length, ".");
      const stage = new Stage(
        shared,
        createTidewireDriver(server.url, "views", `store-${index}`),
        workload,
        false,
      );
      stages.push(stage);
      await stage.guard(stage.seed());
      await stage.guard(stage.connectSubscribers());
      await stage.guard(stage.connectWriters(1));
    }
    const aloneMs: number[] = [];
    const togetherMs: number[] = [];
    for (let round = 0; round < rounds; round++) {
      aloneMs.push(await cpuMsPerWrite(server, stages.slice(0, 1)));
      togetherMs.push(await cpuMsPerWrite(server, stages));
    }
    for (const stage of stages) await stage.guard(stage.verify());
    return {
      measured: {
        "CPU per write, one busy store, ms": median(aloneMs),
        "CPU per write, 200 busy stores in one process, ms": median(togetherMs),
      },
      targets: [],
    };
  } finally {
    for (const stage of stages) await stage.close();
    await server.stop();
  }
}
