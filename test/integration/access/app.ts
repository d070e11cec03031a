import { AppError, defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import { jwt } from "tidewire/jwt";
import { z } from "zod";

export const SECRET_TEXT = "the database password";

export const schema = defineSchema({
  items: defineTable(z.object({ list: z.string(), text: z.string() })).index("by_list", ["list"]),
  counters: defineTable(z.object({ count: z.number() })),
});
const { query, mutation, action } = functionsFor(schema);

/** What tests can see and change in the Worker. Locally, it and its objects share one isolate. */
export const probe = {
  states: new Map<string, { abort(reason: string): void }>(),
  resets: new Map<string, number>(),
  banned: new Set<string>(),
  errors: [] as object[],
};

const inList = z.object({ list: z.string() });
const itemsIn = (ctx, list) => ctx.table("items").query().withIndex("by_list", [list]);
const countOf = async (ctx, id) => (await ctx.table("counters").get(id))?.count ?? 0;
const leak = () => {
  throw new Error(SECRET_TEXT, { cause: new Error("the cause") });
};

export const functions = {
  whoami: query({ handler: (ctx) => ctx.principal?.id ?? null }),
  echo: query({ args: z.object({ value: z.unknown() }), handler: (_ctx, { value }) => value }),
  list: query({ args: inList, handler: (ctx, { list }) => itemsIn(ctx, list) }),
  texts: query({
    args: inList,
    handler: async (ctx, { list }) => (await itemsIn(ctx, list).toArray()).map(({ text }) => text),
  }),
  /** Another view after each `increment` of "page". */
  currentPage: query({ handler: async (ctx) => itemsIn(ctx, `page ${await countOf(ctx, "page")}`) }),
  page: query({
    args: inList.extend({ cursor: z.string().nullable(), order: z.enum(["asc", "desc"]) }),
    handler: (ctx, { list, cursor, order }) => itemsIn(ctx, list).order(order).limit(2).after(cursor).page(),
  }),
  count: query({ args: z.object({ id: z.string() }), handler: (ctx, { id }) => countOf(ctx, id) }),
  put: mutation({
    args: inList.extend({ id: z.string(), text: z.string() }),
    handler: (ctx, { id, ...item }) => ctx.table("items").upsert(id, item),
  }),
  remove: mutation({
    args: z.object({ id: z.string() }),
    handler: (ctx, { id }) => ctx.table("items").delete(id),
  }),
  increment: mutation({
    args: z.object({ id: z.string() }),
    handler: async (ctx, { id }) => {
      const count = (await countOf(ctx, id)) + 1;
      await ctx.table("counters").upsert(id, { count });
      return count;
    },
  }),
  /** Ends the object as the platform does one that has run out of memory, the first `times` times. */
  reset: mutation({
    args: z.object({ times: z.number() }),
    handler: ({ storeId }, { times }) => {
      const resets = probe.resets.get(storeId) ?? 0;
      if (resets >= times) return;
      probe.resets.set(storeId, resets + 1);
      probe.states.get(storeId)!.abort("Reset by a test.");
    },
  }),
  hello: action({ handler: () => "hello" }),
  hidden: query({ internal: true, handler: () => SECRET_TEXT }),
  leakingQuery: query({ handler: leak }),
  leakingMutation: mutation({ handler: leak }),
  leakingAction: action({ handler: leak }),
  throwUnprintable: mutation({
    handler: () => {
      throw Object.create(null);
    },
  }),
  refuse: mutation({
    handler: () => {
      throw new AppError("too_late", "It is too late.");
    },
  }),
};

/** A token is `user.secret.lifetimeMs`. Its life starts here, so that a slow machine does not use it up. */
function authenticate({ token, request }) {
  const [id, secret, lifetimeMs] = token?.split(".") ?? [];
  if (id === "fault") {
    throw new Error(`Could not check ${token}`, { cause: { headers: [...request.headers] } });
  }
  return secret === "s3cret" ? { id, expiresAt: new Date(Date.now() + Number(lifetimeMs)) } : null;
}

const options = {
  schema,
  functions,
  authenticate,
  authorize: ({ principal, storeId }) =>
    !probe.banned.has(`${storeId}/${principal?.id}`) && !storeId.endsWith("-closed"),
  origins: ["https://friend.example"],
  presence: { cursor: { state: z.number() } },
  onError: async (error, { storeId, source, requestId }) => {
    // Like a call to an error tracker, this ends after the caller has been answered.
    await new Promise((resolve) => setTimeout(resolve, 20));
    probe.errors.push({ storeId, source, requestId, message: error?.message });
    if (storeId.endsWith("-broken-hook")) throw new Error("The tracker is down.");
  },
};

/** The first word of a store's id chooses its app, so that one workerd serves them all. */
export const apps = {
  plain: defineApp(options),
  jwt: defineApp({
    ...options,
    authenticate: jwt((env) => ({
      jwksUrl: env.JWKS_URL as string,
      issuer: "https://issuer.example",
      audience: "tidewire-tests",
    })),
  }),
  small: defineApp({ ...options, limits: { memoryBytes: 600_000, storeSubscriptionBytes: 100_000 } }),
  slow: defineApp({ ...options, limits: { mutationsPerSecond: 100, framesPerSecond: 20 } }),
  unmetered: defineApp({ ...options, limits: { mutationsPerSecond: Infinity, framesPerSecond: Infinity } }),
};
