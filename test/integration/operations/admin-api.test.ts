import { afterAll, beforeAll, expect, test } from "vitest";
import { startDeployment, TOKEN, type Deployment } from "../../browser/dashboard/deployment.ts";

let deployment: Deployment;
beforeAll(async () => void (deployment = await startDeployment()));
afterAll(() => deployment.stop());

test("an alarm that outlives its store's deletion does not make the store again", async () => {
  const { admin, run, workerd } = deployment;
  await run("deleted", "whoAmI");
  await admin("deleted", "delete");
  expect((await fetch(`${workerd.url}/alarm?store=deleted`)).status).toBe(204);
  await expect(admin("deleted", "status")).rejects.toMatchObject({ code: "not_found" });
});
