import { setTimeout as sleep } from "node:timers/promises";
import { createRandom } from "../../support/random.ts";
import type { Deployment } from "./deployment.ts";

const PROGRESS_DEADLINE_MS = 120_000;

/**
 * Each writer counts up a row of its own, so its nth write must return n. A write that was acknowledged and
 * then lost makes the next return too little, and one that was applied twice too much.
 */
export async function killUnderWriters(server: Deployment, { kills, writers: writerCount, seed }) {
  const storeId = server.newStore("unmetered");
  const random = createRandom(seed);
  const report = { kills, written: 0, pendingAtKills: 0, lost: 0, repeated: 0, notAccepted: 0 };
  const writers = Array.from({ length: writerCount }, (_, index) => ({
    id: `writer ${index}`,
    client: server.client(storeId),
    count: 0,
  }));
  let isOver = false;

  function observe(writer, count, expected) {
    report.lost += Math.max(0, expected - count);
    report.repeated += Math.max(0, count - expected);
    writer.count = count;
  }

  const writing = writers.map(async (writer) => {
    while (!isOver) {
      const burst = Array.from({ length: random.int(1, 20) }, () =>
        writer.client.mutate.increment({ id: writer.id }),
      );
      for (const { confirmed } of await Promise.all(burst)) {
        const outcome = await confirmed;
        report.written++;
        if (outcome.status === "accepted") observe(writer, outcome.value, writer.count + 1);
        else report.notAccepted++;
        if (writer.client.isEnded()) return;
      }
    }
  });

  try {
    for (let kill = 0; kill < kills; kill++) {
      const before = writers.map(({ count }) => count);
      const deadlineMs = Date.now() + PROGRESS_DEADLINE_MS;
      while (writers.some(({ count }, index) => count === before[index])) {
        if (Date.now() > deadlineMs) throw new Error(`A writer made no progress after kill ${kill}.`);
        await sleep(10);
      }
      await sleep(random.int(0, 150));
      for (const { client } of writers) report.pendingAtKills += client.getPendingCount();
      await server.workerd.restart();
    }
  } finally {
    isOver = true;
  }
  await Promise.all(writing);
  // Once more, so that the last answers are checked against the disk and not against memory.
  await server.workerd.restart();
  for (const writer of writers)
    observe(writer, (await server.call(storeId, "count", { id: writer.id })).value, writer.count);
  return report;
}
