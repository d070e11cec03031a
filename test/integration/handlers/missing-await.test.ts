import { randomUUID } from "node:crypto";
import { createApi } from "tidewire";
import { createClient } from "tidewire/client";
import { createTestApp } from "tidewire/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startWorkerd, type Workerd } from "../../support/workerd.ts";
import { actions, app, checks, correct, optimistic, schema, writes } from "./app.ts";

const api = createApi<typeof app>();
let server: Workerd;
beforeAll(async () => void (server = await startWorkerd({ entry: "test/integration/handlers/worker.ts" })));
afterAll(() => server.stop());

const clientsOn = {
  workerd() {
    const client = createClient<typeof app>({ url: server.url, store: randomUUID(), schema });
    onTestFinished(() => client.dispose());
    return client;
  },
  "tidewire/testing"() {
    const t = createTestApp(app);
    onTestFinished(() => t.dispose());
    return t.client({ optimistic });
  },
};

const codesOf = (slips) => Object.entries<any>(slips).map(([name, [code]]) => [name, code]);
const aboutAwait = (code) => ({ code, message: expect.stringMatching(/^(?!.*secret).*`await`/s) });
const outcomeOf = async (mutating) => (await mutating).confirmed;

describe.each(Object.keys(clientsOn))("on %s", (platform) => {
  async function open() {
    const client = clientsOn[platform]();
    client.onFailedMutation(() => {});
    await outcomeOf(client.mutate.openAccounts());
    return client;
  }

  test.each(codesOf({ ...checks, ...writes }))(
    "D2 a mutation that forgets %s fails whole",
    async (name, code) => {
      const client = await open();
      expect((await outcomeOf(client.mutate.slip({ name }))).error).toMatchObject(aboutAwait(code));
      expect(await client.query(api.balances)).toEqual([100, 100]);
    },
  );

  test.each(codesOf(checks))("a query, view or action that forgets %s gives nothing", async (name, code) => {
    const client = await open();
    await expect(client.query(api.slipInQuery, { name })).rejects.toMatchObject(aboutAwait(code));
    await expect(client.query(api.slipInView, { name })).rejects.toMatchObject(aboutAwait(code));
    await expect(client.action.slipInAction({ name })).rejects.toMatchObject(aboutAwait(code));
    expect(await client.query(api.balances)).toEqual([100, 100]);
  });

  test("a query gives nothing if its check of the caller throws a plain error before any read", async () => {
    const client = await open();
    await expect(client.query(api.quietSlip)).rejects.toMatchObject(aboutAwait("missing_await"));
  });

  test.each(["quietSlipInMutation", "lastSlipInMutation"])(
    "%s, whose check of the caller throws a plain error unseen, fails each time",
    async (name) => {
      const client = await open();
      for (let attempt = 0; attempt < 2; attempt++)
        expect((await outcomeOf(client.mutate[name]())).error).toMatchObject(aboutAwait("missing_await"));
      expect(await client.query(api.balances)).toEqual([100, 100]);
    },
  );

  test("a result that was made without waiting for its reads is refused", async () => {
    const client = await open();
    await expect(client.query(api.sumInQuery)).rejects.toMatchObject(aboutAwait("missing_await"));
    await expect(client.action.sumInAction()).rejects.toMatchObject(aboutAwait("missing_await"));
    expect((await outcomeOf(client.mutate.sumInMutation())).error).toMatchObject(aboutAwait("missing_await"));
  });

  test.each(Object.keys(correct))("the correct mutation %s is accepted", async (name) => {
    const client = await open();
    expect(await outcomeOf(client.mutate.correct({ name }))).toMatchObject({ status: "accepted" });
    expect(await client.query(api.balances)).toEqual([100, 600]);
  });

  test.each(codesOf(actions))("the action %s ends as %s", async (name, outcome) => {
    const client = await open();
    const ending = client.action.act({ name }).then(
      () => "accepted",
      ({ code }) => code,
    );
    expect(await ending).toBe(outcome);
    expect(await client.query(api.balances)).toEqual(actions[name][1]);
  });

  test("the failures that another store drops fail no call here", async () => {
    // Vitest takes a rejection as the test's own failure unless something else listens.
    const ignore = () => {};
    process.on("unhandledRejection", ignore);
    onTestFinished(() => void process.off("unhandledRejection", ignore));
    const [client, neighbour] = [await open(), await open()];
    const littering = neighbour.action.litter().catch(ignore);
    await expect.poll(() => client.action.isLittering({ stop: false })).toBe(true);
    try {
      for (let round = 0; round < 10; round++) {
        const [outcome] = await Promise.all([
          outcomeOf(client.mutate.correct({ name: "allSettled" })),
          outcomeOf(neighbour.mutate.slip({ name: "plainError" })),
          client.action.creditTwice(),
        ]);
        expect(outcome).toMatchObject({ status: "accepted" });
      }
    } finally {
      await client.action.isLittering({ stop: true });
      await littering;
    }
  });
});
