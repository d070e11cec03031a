import { defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import { expect, test } from "vitest";
import { z } from "zod";
import { open } from "./setup.ts";

const schema = defineSchema({ accounts: defineTable(z.object({ balance: z.number().min(0) })) });
const { mutation, action, migration } = functionsFor(schema);

async function transfer(ctx) {
  void ctx.table("accounts").update("a", { balance: -400 });
  await ctx.table("accounts").update("a", { balance: 600 });
}
const credit = mutation({ handler: (ctx) => ctx.table("accounts").update("a", { balance: 600 }) });
const jobs = {
  mutation: mutation({ handler: transfer }),
  action: action({
    async handler(ctx) {
      void ctx.table("accounts").get("");
      await ctx.runMutation(credit);
    },
  }),
};

async function openAccount() {
  const t = open(schema, { jobs, credit });
  await t.run((ctx) => ctx.table("accounts").insert({ id: "a", balance: 100 }));
  return t;
}

async function expectNoEffect(t) {
  expect(await t.run((ctx) => ctx.table("accounts").get("a"))).toMatchObject({ balance: 100 });
  expect(JSON.stringify(t.logs)).toContain("`await`");
}

test.each(Object.keys(jobs))("a job whose %s forgets an await has no effect, and is logged", async (kind) => {
  const t = await openAccount();
  await t.run((ctx) => ctx.scheduler.runAfter(0, jobs[kind]));
  await t.runJobs();
  await expectNoEffect(t);
});

test.each([
  ["eachRow", migration({ name: "m", table: "accounts", eachRow: transfer })],
  ["step", migration({ name: "m", step: transfer })],
])("a migration whose %s forgets an await stops", async (_name, slip) => {
  const t = await openAccount();
  await t.deploy(defineApp({ schema, functions: {}, authorize: () => true, migrations: [slip] }));
  await expectNoEffect(t);
});

test("a ctx that is used after its mutation has committed writes nothing, and is logged", async () => {
  const t = await openAccount();
  let kept;
  await t.run((ctx) => void (kept = ctx));
  await expect(kept.table("accounts").delete("a")).rejects.toMatchObject({ code: "context_closed" });
  await expectNoEffect(t);
});
