import { defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import * as z from "zod";

// One app as it is deployed over time. 1: with a password hash and files. 2: without those,
// and with a default and its index. 3: as 1, with that default edited.

export function accountsApp(number) {
  const secret = number === 2 ? {} : { passwordHash: z.string().optional() };
  const fields = { name: z.string(), ...secret, profile: z.object({ city: z.string(), ...secret }) };
  const later = defineTable(
    z.object({ ...fields, plan: z.string().default(number === 2 ? "free" : "trial") }),
  );
  const accounts = number === 1 ? defineTable(z.object(fields)) : later.index("by_plan", ["plan"]);
  const schema = defineSchema({ accounts: accounts as any });
  const { query, mutation } = functionsFor(schema) as any;
  const args = z.any();
  const allow = query({ args, handler: () => true });
  const note = mutation({ handler() {} });
  const functions = {
    allow,
    note,
    write: mutation({ args, handler: (ctx, [method, ...rest]) => ctx.table("accounts")[method](...rest) }),
    onPlan: query({
      args,
      handler: (ctx, plan) => ctx.table("accounts").query().withIndex("by_plan", [plan]),
    }),
    plan: mutation({ args, handler: (ctx, delayMs) => ctx.scheduler.runAfter(delayMs, note, {}) }),
  };
  return defineApp({
    schema,
    functions,
    authorize: () => true,
    ...(number !== 2 && { files: { maxBytes: 100, canUpload: allow, canRead: allow } }),
  });
}
