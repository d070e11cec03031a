import { z } from "zod";
import { color, mutation, query } from "./schema.ts";

export const list = query({
  args: z.object({ color }),
  handler: (ctx, { color }) =>
    ctx.table("notes").query().withIndex("by_color", [color]).order("desc").limit(200),
});
export const add = mutation({
  args: z.object({ color, title: z.string() }),
  handler: (ctx, note) => ctx.table("notes").insert({ ...note, updatedAt: ctx.now }),
});
