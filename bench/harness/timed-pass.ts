import { CONTENDERS, type ContenderName } from "../contenders/index.ts";
import { openStage } from "./open-stage.ts";
import type { Plan, Results } from "./plan.ts";
import { reportProgress } from "./progress.ts";
import { takeSample, type Sample } from "./sample.ts";
import { SCENARIOS, type Mode, type ScenarioName } from "./scenarios.ts";
import type { Stage } from "./stage.ts";
import { summarize } from "./summary.ts";

interface Entrant {
  contender: ContenderName;
  stage: Stage;
  samples: Record<Mode, Sample[]>;
}

/** Contenders take turns within each round, so that a noisy spell falls on all of them. */
export async function runTimedPass(scenario: ScenarioName, plan: Plan, results: Results): Promise<void> {
  const entrants: Entrant[] = [];
  const failed = new Set<ContenderName>();

  async function attempt(contender: ContenderName, step: () => Promise<void>): Promise<void> {
    if (failed.has(contender)) return;
    await step().catch((error: unknown) => {
      failed.add(contender);
      results.failures.push({ scenario, contender, message: String(error) });
      reportProgress(`${scenario}: ${contender} failed`);
    });
  }

  try {
    for (const contender of plan.contenders) {
      reportProgress(`${scenario}: setting up ${contender}`);
      await attempt(contender, async () => {
        const stage = await openStage(CONTENDERS[contender], SCENARIOS[scenario], { metered: false });
        entrants.push({ contender, stage, samples: { closed: [], piped: [] } });
        await prepare(stage, plan);
      });
    }
    for (let round = 0; round < plan.rounds; round += 1) {
      reportProgress(`${scenario}: round ${round + 1} of ${plan.rounds}`);
      for (const mode of plan.modes) {
        for (const { contender, stage, samples } of rotate(entrants, round)) {
          await attempt(contender, async () => {
            samples[mode].push(await takeSample(stage, mode, plan.sampleMs));
          });
        }
      }
    }
    reportProgress(`${scenario}: checking rows`);
    for (const { contender, stage, samples } of entrants) {
      await attempt(contender, async () => {
        await stage.guard(stage.verify());
        for (const mode of plan.modes) {
          results.timings.push({ scenario, contender, mode, ...summarize(samples[mode]) });
        }
      });
    }
  } finally {
    for (const { stage } of entrants) await stage.close();
  }
}

async function prepare(stage: Stage, plan: Plan): Promise<void> {
  await stage.guard(stage.seed());
  await stage.guard(stage.connectSubscribers());
  await stage.guard(stage.connectWriters(plan.writers));
  // Discarded: these let the JIT compile the write path.
  for (const mode of plan.modes) await takeSample(stage, mode, plan.rounds * plan.sampleMs);
}

function rotate<Item>(items: Item[], steps: number): Item[] {
  const split = steps % items.length;
  return [...items.slice(split), ...items.slice(0, split)];
}
