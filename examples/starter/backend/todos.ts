import { v } from "tidewire";
import * as z from "zod";
import { mutation, query, text } from "./schema.ts";

const id = v.id("todos");

// A plan that is returned without being run is a view: it stays live, and pending writes show in it at once.
export const list = query({
  handler: (ctx) => ctx.table("todos").query().withIndex("by_age").order("desc").limit(100),
});

export const add = mutation({
  args: z.object({ text }),
  handler: (ctx, { text }) => ctx.table("todos").insert({ text, done: false }),
});

export const setDone = mutation({
  args: z.object({ id, done: z.boolean() }),
  handler: (ctx, { id, done }) => ctx.table("todos").update(id, { done }),
});

export const remove = mutation({
  args: z.object({ id }),
  handler: (ctx, { id }) => ctx.table("todos").delete(id),
});
