import { AppError, defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import * as z from "zod";

export const MAX_BYTES = 12 * 2 ** 20;

export const schema = defineSchema({ shares: defineTable(z.object({ readers: z.array(z.string()) })) });
const { query, mutation } = functionsFor(schema);
const id = z.string();

export const functions = {
  canUpload: query({
    args: z.object({ type: z.string(), size: z.number() }),
    auth: "required",
    internal: true,
    handler: (ctx, { size }) => ctx.principal.id !== "guest" || size < 4,
  }),
  canRead: query({
    args: z.object({ id }),
    internal: true,
    handler: async (ctx, { id }) => (await ctx.table("shares").get(id))?.readers.includes(ctx.principal!.id),
  }),
  share: mutation({
    args: z.object({ id, readers: z.array(z.string()), thenThrow: z.boolean().optional() }),
    async handler(ctx, { id, readers, thenThrow }) {
      const file = ctx.files.attach(id);
      await ctx.table("shares").upsert(id, { readers });
      if (thenThrow) throw new AppError("changed_mind", "No.");
      return file;
    },
  }),
  unshare: mutation({ args: z.object({ id }), handler: (ctx, { id }) => ctx.table("shares").delete(id) }),
  remove: mutation({
    args: z.object({ id, thenThrow: z.boolean().optional() }),
    handler(ctx, { id, thenThrow }) {
      ctx.files.delete(id);
      if (thenThrow) throw new AppError("changed_mind", "No.");
    },
  }),
};

/** A token is its user's name. */
export function filesApp(changes = {}) {
  const { canUpload, canRead } = functions;
  const types = ["image/*", "text/plain", "text/html", "text/javascript"];
  return defineApp({
    schema,
    functions,
    authenticate: ({ token }) => (token && token !== "stale" ? { id: token } : null),
    authorize: ({ principal }) => principal?.id !== "outsider",
    origins: ["https://app.example"],
    files: { maxBytes: MAX_BYTES, types, canUpload, canRead, ...changes },
  });
}
