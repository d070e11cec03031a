import { expect, onTestFinished, test } from "vitest";
import { deploy } from "./deployment.ts";

// Only workerd counts the rows that a statement steps over without returning them.
test("ten times the action jobs cost ten times the rows read", async () => {
  const server = await deploy();
  onTestFinished(() => server.workerd.stop());
  async function rowsReadFor(jobs) {
    const store = `jobs-${jobs}`;
    const atMs = Date.now() + jobs;
    await Promise.all(Array.from({ length: jobs / 100 }, () => server.call(store, "schedule", { atMs })));
    await expect
      .poll(() => server.meter(store), { timeout: 40_000, interval: 200 })
      .toMatchObject({ jobs: 0 });
    return (await server.meter(store)).rowsRead;
  }
  const [small, large] = [await rowsReadFor(100), await rowsReadFor(1000)];
  expect(small).toBeGreaterThan(100);
  expect(large).toBeLessThan(15 * small);
});
