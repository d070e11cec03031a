import { defineSchema, defineTable } from "tidewire";
import { expect, test } from "vitest";
import { z } from "zod";
import { MemoryRows } from "../../src/db/memory-rows.ts";
import { TableHandle } from "../../src/db/table-handle.ts";
import { Transaction } from "../../src/db/transaction.ts";
import { DEFAULT_LIMITS } from "../../src/values/limits.ts";
import { RowImage } from "../../src/values/row-image.ts";

const schema = defineSchema({ tasks: defineTable(z.object({ due: z.date() })).index("by_due", ["due"]) });

test.each([
  ["get", (tasks) => tasks.get("a")],
  ["a plan", (tasks) => tasks.query().withIndex("by_due").first()],
])("a mutation that alters a Date from %s leaves the confirmed row as it was", async (_name, read) => {
  const source = new MemoryRows();
  source.set("tasks", "a", new RowImage("a", 1, 0, 0, { due: { $date: 1000 } }));
  const transaction = new Transaction({
    schema,
    limits: DEFAULT_LIMITS,
    source,
    nowMs: 0,
    nextRowId: () => "b",
  });
  const tasks = new TableHandle(transaction, "tasks");
  const { due } = await read(tasks);
  due.setTime(2000);
  await tasks.update("a", { due });
  expect(source.get("tasks", "a")?.row.due).toEqual(new Date(1000));
  expect((await tasks.get("a"))?.due).toEqual(new Date(2000));
});
