import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createApi } from "tidewire";
import { createClient } from "tidewire/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { repositoryRoot } from "../../support/bundle.ts";
import { startWorkerd } from "../../support/workerd.ts";
import { accountsApp } from "./accounts.ts";

// One history of deploys, since each restarts workerd.

const ADMIN_TOKEN = "an-admin-token-for-the-schema-tests";
const DAY_MS = 86_400_000;
const ANN = { name: "Ann", passwordHash: "hunter2", profile: { city: "Oslo", passwordHash: "hunter3" } };
let workerd: Awaited<ReturnType<typeof startWorkerd>>;

const entryOf = (number) => ({
  source: `import { createStoreClass, createWorker } from "tidewire/server";
    import { accountsApp } from "./test/integration/schema-changes/accounts.ts";
    const app = accountsApp(${number});
    export class Store extends createStoreClass(app) {
      alarmAtMs() { return this.ctx.storage.getAlarm(); }
    }
    const worker = createWorker(app);
    export default {
      fetch: async (request, env, context) => request.url.endsWith("/alarm")
        ? Response.json(await env.STORE.getByName("timed").alarmAtMs())
        : worker.fetch(request, env, context),
    };`,
});

async function call(store, path, args) {
  const request = { method: "POST", body: JSON.stringify(args) };
  const { value, error } = await (await fetch(`${workerd.url}/stores/${store}/call/${path}`, request)).json();
  if (error) throw new Error(error.message);
  return value;
}

async function tidewire(...args) {
  const env = { ...process.env, TIDEWIRE_URL: workerd.url, TIDEWIRE_ADMIN_TOKEN: ADMIN_TOKEN };
  const main = join(repositoryRoot, "src/cli/main.ts");
  return (await promisify(execFile)(process.execPath, [main, ...args], { env })).stdout;
}

function clientOf(number, store): any {
  const client = createClient({ url: workerd.url, store, schema: accountsApp(number).schema });
  onTestFinished(() => client.dispose());
  return client;
}

beforeAll(async () => {
  workerd = await startWorkerd({ entry: entryOf(1), vars: { ADMIN_TOKEN }, files: true });
  await call("main", "write", ["insert", { id: "ann", ...ANN }]);
  const upload = { method: "POST", headers: { "Content-Type": "text/plain" }, body: "unattached" };
  const response = await fetch(`${workerd.url}/stores/timed/files`, upload);
  if (!response.ok) throw new Error(await response.text());
  await workerd.restart({ entry: entryOf(2) });
  await call("timed", "plan", 30 * DAY_MS);
});
afterAll(() => workerd.stop());

test("an old row is listed by its default, without its removed fields, which status names", async () => {
  const rows = await clientOf(2, "main").query((createApi<any>() as any).onPlan, "free");
  expect(rows).toMatchObject([{ id: "ann", plan: "free" }]);
  expect(JSON.stringify(rows)).not.toMatch("hunter");
  expect(await tidewire("status", "main")).toMatch("1 row does not fit at profile.passwordHash, such as ann");
  await expect.poll(() => JSON.stringify(workerd.logs)).toMatch("rows_do_not_fit_schema");
});

test("an export carries hidden fields and the first default to a store of other code", async () => {
  await call("main", "write", ["update", "ann", { profile: { city: "Bergen" } }]);
  const file = join(workerd.dataDirectory, "main.jsonl");
  writeFileSync(file, await tidewire("export", "main"));
  await workerd.restart({ entry: entryOf(3) });
  await tidewire("import", "copy", file, "--yes");
  const expected = [{ ...ANN, plan: "free", profile: { ...ANN.profile, city: "Bergen" } }];
  for (const store of ["main", "copy"]) expect(await call(store, "onPlan", "free")).toMatchObject(expected);
});

test("the alarm is in time for a job after files were rolled back and forward", async () => {
  await workerd.restart({ entry: entryOf(3) });
  await call("timed", "plan", 2 * DAY_MS);
  const alarmAtMs = async () => (await fetch(`${workerd.url}/alarm`)).json();
  await expect.poll(alarmAtMs).toBeLessThanOrEqual(Date.now() + 2 * DAY_MS);
});
