import { defineSchema, defineTable, functionsFor } from "tidewire";
import * as z from "zod";

export const text = z.string().min(1).max(200);

export const schema = defineSchema({
  todos: defineTable(z.object({ text, done: z.boolean() })).index("by_age", ["_createdAt"]),
});

export const { query, mutation, action, migration } = functionsFor(schema);
