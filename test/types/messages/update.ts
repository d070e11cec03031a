import { defineSchema, defineTable, type MutationContext } from "tidewire";
import { z } from "zod";

const schema = defineSchema({ notes: defineTable(z.object({ note: z.string().optional() })) });

export const edit = (ctx: MutationContext<typeof schema>, note?: string) =>
  // This must not compile: compile.test.ts reads the message.
  ctx.table("notes").update("a", { note });
