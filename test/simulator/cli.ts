import { Command, InvalidArgumentError } from "commander";
import { describeFailure, simulate } from "./simulate.ts";

const PROGRESS_INTERVAL_MS = 5000;

function wholeNumber(text) {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number below 1,000,000,000.");
  return Number(text);
}

async function replay(seed) {
  const { failure } = await simulate(seed, console.log);
  console.log(failure ? describeFailure(seed, failure) : `Seed ${seed} passed.`);
  return failure ? 1 : 0;
}

async function runMany({ seeds, first, maxFailures }) {
  // Expected errors are many, and a replay shows the stack of any other.
  Error.stackTraceLimit = 0;
  const totals = new Map<string, number>();
  const startMs = performance.now();
  let [done, failures, reportedMs] = [0, 0, startMs];
  while (done < seeds && failures < Math.max(1, maxFailures)) {
    const seed = first + done++;
    const { counts, failure } = await simulate(seed);
    for (const [name, count] of Object.entries(counts)) totals.set(name, (totals.get(name) ?? 0) + count);
    if (failure) console.log(describeFailure(seed, failure));
    if (failure) failures++;
    if (performance.now() - reportedMs < PROGRESS_INTERVAL_MS) continue;
    reportedMs = performance.now();
    const leftSeconds = Math.round((((reportedMs - startMs) / done) * (seeds - done)) / 1000);
    console.error(`${done} of ${seeds} seeds, ${failures} failed, about ${leftSeconds} s left`);
  }
  for (const name of [...totals.keys()].sort())
    console.log(`${String(totals.get(name)).padStart(10)}  ${name}`);
  const { user, system } = process.cpuUsage();
  const cost = `${((user + system) / 1000 / Math.max(1, done)).toFixed(1)} ms of CPU a seed`;
  console.log(`${done} seeds from ${first}: ${failures} failed. ${cost}.`);
  return failures;
}

const options = new Command("npm run simulate --")
  .description("Runs the engine and its clients under seeded faults, and checks them against a model.")
  .option("--seeds <count>", "how many seeds to run", wholeNumber, 1000)
  .option("--first <seed>", "the first seed, so that a run can be split over processes", wholeNumber, 1)
  .option("--max-failures <count>", "stop after so many failing seeds", wholeNumber, 10)
  .option("--replay <seed>", "run one seed, and print every action, fault, frame and commit", wholeNumber)
  .parse()
  .opts<any>();

const failures = await (options.replay === undefined ? runMany(options) : replay(options.replay));
process.exitCode = failures > 0 ? 1 : 0;
