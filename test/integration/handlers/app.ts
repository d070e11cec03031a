import { AppError, defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import * as z from "zod";

export const schema = defineSchema({
  accounts: defineTable(z.object({ balance: z.number().min(0) })),
  members: defineTable(z.object({})),
});
const { query, mutation, action } = functionsFor(schema);

const SHARED_REFUSAL = new AppError("refused", "No.");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const credit = (ctx) => ctx.table("accounts").upsert("b", { balance: 600 });
const debit = async (ctx) => ctx.table("accounts").update("a", { balance: -400 });

async function requireMember(ctx, refusal = (): unknown => new AppError("not_member", "Join first.")) {
  if (!(await ctx.table("members").get("stranger"))) throw refusal();
}

async function requireAdmin(ctx, refusal = (): unknown => new AppError("not_admin", "Ask an admin.")) {
  if (ctx.principal?.id !== "admin") throw refusal();
}

async function requireOwnAccount(ctx) {
  if (!(await ctx.table("accounts").get(ctx.principal?.id ?? "stranger"))) throw new Error("secret");
}

/** As an app's own middleware does, which gives a forgotten helper time to end unseen. */
function wrapped(handler) {
  return async (ctx) => void (await handler(ctx));
}

/** Nothing in it fails, and it gives 0. */
function hastySum(ctx) {
  let sum = 0;
  for (const id of ["a", "b"])
    void ctx
      .table("accounts")
      .get(id)
      .then(({ balance }) => (sum += balance));
  return sum;
}

async function readThenDebit(ctx) {
  await ctx.table("accounts").get("a");
  await ctx.table("accounts").get("b");
  await ctx.table("accounts").get("a");
  await debit(ctx);
}

/** Checks that a handler of any kind may forget to await, each with the code that its call must fail with. */
export const checks = {
  afterARead: ["not_member", (ctx) => requireMember(ctx)],
  withoutARead: ["not_admin", requireAdmin],
  plainError: ["missing_await", (ctx) => requireMember(ctx, () => new Error("secret"))],
  thrownText: ["missing_await", (ctx) => requireMember(ctx, () => "secret")],
  errorMadeEarlier: ["refused", (ctx) => requireMember(ctx, () => SHARED_REFUSAL)],
  badRead: ["invalid_argument", (ctx) => ctx.table("members").get(undefined)],
} as const;

/** The same for writes. */
export const writes = {
  badWrite: ["invalid_value", (ctx) => ctx.table("accounts").update("a", { balance: -400 })],
  helper: ["invalid_value", debit],
  chained: ["invalid_value", (ctx) => debit(ctx).then(() => "done")],
  slowHelper: ["context_closed", readThenDebit],
  forEach: [
    "limit_exceeded",
    (ctx) => {
      // First, so that the handler's own credit is not what passes the limit.
      void credit(ctx);
      // oxlint-disable-next-line typescript/no-misused-promises
      Array.from({ length: 1500 }).forEach(async () => ctx.table("members").insert({}));
    },
  ],
} as const;

/** Programs with no slip, each of which leaves "b" at 600. */
export const correct = {
  all: (ctx) => Promise.all([credit(ctx), ctx.table("accounts").list(), ctx.table("members").get("x")]),
  allSettled: (ctx) => Promise.allSettled([debit(ctx), requireMember(ctx), credit(ctx)]),
  caught: (ctx) => debit(ctx).catch(() => credit(ctx)),
  caughtInAll: (ctx) => Promise.all([debit(ctx), requireAdmin(ctx)]).catch(() => credit(ctx)),
  unawaitedWrite: (ctx) => void credit(ctx),
  async awaitedLater(ctx) {
    const debiting = debit(ctx);
    await credit(ctx);
    await debiting.catch(() => {});
  },
};

const args = z.object({ name: z.string() });
const forget = (ctx, name) => void { ...checks, ...writes }[name][1](ctx);

export const optimistic = {
  slip: mutation({
    args,
    async handler(ctx, { name }) {
      forget(ctx, name);
      await credit(ctx);
    },
  }),
  correct: mutation({ args, handler: async (ctx, { name }) => void (await correct[name](ctx)) }),
};

const openAccounts = mutation({
  async handler(ctx) {
    for (const id of ["a", "b"]) await ctx.table("accounts").upsert(id, { balance: 100 });
  },
});
const setBalance = mutation({
  args: z.object({ id: z.string(), balance: z.number() }),
  handler: (ctx, { id, balance }) => ctx.table("accounts").upsert(id, { balance }),
});
const balances = query({
  handler: async (ctx) => (await ctx.table("accounts").list()).map(({ balance }) => balance),
});
const checkMember = query({ handler: (ctx) => requireMember(ctx) });
const creditFromAction = (ctx) => ctx.runMutation(setBalance, { id: "b", balance: 600 });

/** Actions, each with its outcome and the balances that it leaves. */
export const actions = {
  fireAndForget: ["accepted", [100, 600], (ctx) => void creditFromAction(ctx)],
  fireAndFail: [
    "invalid_value",
    [100, 100],
    (ctx) => void ctx.runMutation(setBalance, { id: "a", balance: -1 }),
  ],
  caught: ["accepted", [100, 600], (ctx) => ctx.runQuery(checkMember).catch(() => creditFromAction(ctx))],
  inOrder: [
    "accepted",
    [100, 600],
    async (ctx) => {
      const read = () => ctx.runQuery(balances);
      const [before, , after] = await Promise.all([read(), creditFromAction(ctx), read()]);
      if (before[1] !== 100 || after[1] !== 600) throw new AppError("out_of_order", "Calls overtook others.");
    },
  ],
  checkByQuery: [
    "not_member",
    [100, 100],
    async (ctx) => {
      void ctx.runQuery(checkMember);
      await creditFromAction(ctx);
    },
  ],
  checkByTwoQueries: [
    "not_member",
    [100, 100],
    async (ctx) => {
      void ctx.runQuery(balances).then(() => ctx.runQuery(checkMember));
      await creditFromAction(ctx);
    },
  ],
  transfer: [
    "invalid_value",
    [100, 100],
    async (ctx) => {
      void ctx.runMutation(setBalance, { id: "a", balance: -400 });
      await creditFromAction(ctx);
    },
  ],
  checkThenSchedule: [
    "not_member",
    [100, 100],
    async (ctx) => {
      void requireMember(ctx);
      ctx.scheduler.runAfter(0, setBalance, { id: "b", balance: 600 });
      await sleep(50);
    },
  ],
  caughtThenSchedule: [
    "accepted",
    [100, 600],
    async (ctx) => {
      await requireMember(ctx).catch(() => {});
      ctx.scheduler.runAfter(0, setBalance, { id: "b", balance: 600 });
      for (let tries = 0; tries < 200 && (await ctx.runQuery(balances))[1] !== 600; tries++) await sleep(10);
    },
  ],
  checkBetweenWaits: [
    "not_admin",
    [100, 100],
    async (ctx) => {
      await sleep(20);
      void requireAdmin(ctx);
      await sleep(20);
      await ctx.table("accounts").list();
      await creditFromAction(ctx);
    },
  ],
} as const;

export const functions = {
  ...optimistic,
  openAccounts,
  setBalance,
  balances,
  checkMember,
  accounts: query({ handler: (ctx) => ctx.table("accounts").query() }),
  slipInQuery: query({
    args,
    handler(ctx, { name }) {
      forget(ctx, name);
      return ctx.table("accounts").list();
    },
  }),
  quietSlip: query({
    handler(ctx) {
      void requireAdmin(ctx, () => new Error("secret"));
      return ctx.table("accounts").list();
    },
  }),
  quietSlipInMutation: mutation({
    async handler(ctx) {
      void requireAdmin(ctx, () => new Error("secret"));
      await credit(ctx);
    },
  }),
  lastSlipInMutation: mutation({
    handler: wrapped(async (ctx) => {
      await credit(ctx);
      void requireOwnAccount(ctx);
    }),
  }),
  sumInQuery: query({ handler: hastySum }),
  sumInMutation: mutation({ handler: hastySum }),
  sumInAction: action({ handler: hastySum }),
  slipInView: query({
    args,
    handler(ctx, { name }) {
      forget(ctx, name);
      return ctx.table("accounts").query();
    },
  }),
  slipInAction: action({
    args,
    async handler(ctx, { name }) {
      forget(ctx, name);
      await creditFromAction(ctx);
    },
  }),
  act: action({ args, handler: async (ctx, { name }) => void (await actions[name][2](ctx)) }),
  creditTwice: action({ handler: (ctx) => Promise.all([creditFromAction(ctx), creditFromAction(ctx)]) }),
  /** Drops a failure at every turn of the event loop, until it is told to stop. */
  litter: action({
    async handler() {
      for (littering.isOn = true; littering.isOn; await sleep(0)) {
        void Promise.reject(new Error("stray"));
        void Promise.reject(new AppError("stray", "Not yours."));
      }
    },
  }),
  isLittering: action({
    args: z.object({ stop: z.boolean() }),
    handler: (_ctx, { stop }) => (littering.isOn &&= !stop),
  }),
};

const littering = { isOn: false };

export const app = defineApp({ schema, functions, authorize: () => true });
