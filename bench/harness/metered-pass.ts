import { setTimeout as sleep } from "node:timers/promises";
import { CONTENDERS } from "../contenders/index.ts";
import { openStage } from "./open-stage.ts";
import type { Billing, Plan, Results } from "./plan.ts";
import { reportProgress } from "./progress.ts";
import { takeSample } from "./sample.ts";
import { SCENARIOS, type ScenarioName } from "./scenarios.ts";
import type { Stage } from "./stage.ts";

/** Counts billed rows on servers of its own, because the meter costs CPU. */
export async function runMeteredPass(scenario: ScenarioName, plan: Plan, results: Results): Promise<void> {
  for (const contender of plan.contenders) {
    reportProgress(`${scenario}: counting the billed rows of ${contender}`);
    let stage: Stage | undefined;
    try {
      stage = await openStage(CONTENDERS[contender], SCENARIOS[scenario], { metered: true });
      results.billings.push({ scenario, contender, ...(await countBilledRows(stage, plan)) });
    } catch (error) {
      results.failures.push({ scenario, contender, message: `While metered: ${String(error)}` });
    } finally {
      await stage?.close();
    }
  }
}

async function countBilledRows(stage: Stage, plan: Plan): Promise<Omit<Billing, "scenario" | "contender">> {
  await stage.guard(stage.seed());
  if ((await takeBilledRows(stage)) === 0) throw new Error("The meter missed the seeded rows");

  await stage.guard(stage.connectSubscribers());
  await sleep(plan.sampleMs);
  const rowsForSubscribing = await takeBilledRows(stage);

  // A writer's first write may create a record of it, which later writes do not pay for.
  await stage.guard(stage.connectWriters(plan.writers));
  for (let lane = 0; lane < plan.writers; lane += 1) await stage.guard(stage.write(lane));
  await takeBilledRows(stage);

  const rowsPerWrite: Billing["rowsPerWrite"] = {};
  for (const mode of plan.modes) {
    const { latenciesMs } = await takeSample(stage, mode, plan.sampleMs / 2);
    rowsPerWrite[mode] = (await takeBilledRows(stage)) / latenciesMs.length;
  }
  await stage.guard(stage.verify());
  return { rowsPerWrite, rowsForSubscribing };
}

/** The rows billed since the last call. */
async function takeBilledRows(stage: Stage): Promise<number> {
  const response = await stage.guard(fetch(new URL("/billed-rows", stage.server.url)));
  return (await response.json()) as number;
}
