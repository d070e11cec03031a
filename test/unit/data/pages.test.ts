import { defineSchema } from "tidewire";
import { expect, test } from "vitest";
import { MemoryRows } from "../../../src/db/memory-rows.ts";
import { Reader } from "../../../src/db/reader.ts";
import { walk, type RowSource } from "../../../src/db/row-source.ts";
import { wholeIndex } from "../../../src/values/key-range.ts";
import { DEFAULT_LIMITS } from "../../../src/values/limits.ts";
import { RowImage } from "../../../src/values/row-image.ts";
import { numbers } from "./random-values.ts";

const range = wholeIndex("table");
const walkers = {
  "a view": (source: RowSource) => walk(source, range),
  "a handler": (source: RowSource) =>
    new Reader({ schema: defineSchema({}), limits: DEFAULT_LIMITS, source }).walk(range),
};

// An isolate has 128 MB, which local workerd does not enforce.
test.each(Object.entries(walkers))("%s reads large rows in pages that fit in memory", (_name, walkOver) => {
  const rows = new MemoryRows();
  const text = JSON.stringify({ text: "x".repeat(1_000_000) });
  const ids = numbers(300).map((n) => `id${1000 + n}`);
  for (const id of ids) rows.set("table", id, new RowImage(id, 1, 0, 0, text));
  const asked: number[] = [];
  const source: RowSource = {
    get: () => undefined,
    read: (part, count) => (asked.push(count), rows.read(part, count)),
  };
  expect(Array.from(walkOver(source), ({ id }) => id)).toEqual(ids);
  expect(Math.max(...asked) * text.length).toBeLessThan(33_000_000);
});
