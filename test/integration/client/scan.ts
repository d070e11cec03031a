import type { ScanOptions } from "tidewire";
import { describe, expect, test } from "vitest";
import { createRandom } from "../../support/random.ts";
import { api } from "./app.ts";
import { connectTab, openTab } from "./harness.ts";

type Key = { itemKey: string; sortKey?: string | undefined };

// U+FF3A sorts before U+1D655 in UTF-8, and after it in UTF-16.
const IDS = ["a", "a\0", "a/1", "a/2", "ab", "b", "b/1", "Z", "Ｚ", "𝙕", "%", "_"];
const SORT_KEYS = [undefined, "", "a", "a\0", "ab", "b", "Ｚ", "𝙕"];

const compareText = (a = "", b = "") => Buffer.compare(Buffer.from(a), Buffer.from(b));
const compareKeys = (a: Key, b: Key) =>
  compareText(a.sortKey, b.sortKey) || compareText(a.itemKey, b.itemKey);

/** The documented meaning of each option, on a plain array. */
function oracle(keys: Key[], { prefix, exactSortKey, cursor, limit, reverse, aroundCursor }: ScanOptions) {
  const direction = reverse ? -1 : 1;
  const selected = keys
    .filter(
      ({ sortKey = "" }) =>
        sortKey.startsWith(prefix?.sortKey ?? "") && sortKey === (exactSortKey ?? sortKey),
    )
    .filter(({ itemKey }) => itemKey.startsWith(prefix?.itemKey ?? ""))
    .sort((a, b) => direction * compareKeys(a, b));
  if (!cursor) return selected.slice(0, limit);
  const side = (key: Key) =>
    direction * (cursor === "$first" ? 1 : cursor === "$last" ? -1 : compareKeys(key, cursor));
  const past = selected.filter((key) => side(key) > 0);
  if (!aroundCursor) return past.slice(0, limit);
  const before = selected.filter((key) => side(key) < 0);
  return [
    ...before.slice(Math.max(0, before.length - aroundCursor.before)),
    ...selected.filter((key) => side(key) === 0),
    ...past.slice(0, aroundCursor.after),
  ];
}

function randomOptions({ pick, chance, int }: ReturnType<typeof createRandom>, keys: Key[]) {
  const options: ScanOptions = {};
  if (chance(0.3)) options.prefix = { itemKey: pick(["", "a", "a/", "b", "%", "𝙕"]) };
  if (chance(0.25)) options.prefix = { ...options.prefix, sortKey: pick(SORT_KEYS) ?? "" };
  else if (chance(0.3)) options.exactSortKey = pick(SORT_KEYS) ?? "";
  if (chance(0.5)) options.reverse = true;
  const absent = { itemKey: pick(IDS), sortKey: pick(SORT_KEYS) };
  if (chance(0.7)) options.cursor = pick(["$first", "$last", pick(keys), pick(keys), absent] as const);
  if (options.cursor && chance(0.5)) options.aroundCursor = { before: int(0, 3), after: int(0, 3) };
  else if (chance(0.5)) options.limit = int(0, 5);
  return options;
}

describe("scan", () => {
  test.each(["items", "plain"] as const)(
    "every option gives the oracle's rows on the server, in a view, in the replica and in pending writes: %s",
    async (table) => {
      const random = createRandom(table.length);
      const rows = IDS.flatMap((id) => [id, `${id}x`]).map((id) => ({
        id,
        group: table === "items" ? random.pick(SORT_KEYS) : undefined,
      }));
      const keys = rows.map(({ id, group }) => ({ itemKey: id, sortKey: group || undefined }));
      const [{ store }, { store: offline }] = [await connectTab(), openTab({ isUp: false })];
      for (const { mutate } of [store, offline]) {
        await (table === "items"
          ? mutate.putItems({ items: rows })
          : mutate.putPlain({ ids: rows.map(({ id }) => id) }));
      }
      await store.waitForSync();

      const sizes = await Promise.all(
        Array.from({ length: 250 }, async () => {
          const options = randomOptions(random, keys);
          const expected = oracle(keys, options);
          const found = await Promise.all([
            store.query(api.scanRun, { table, options }).then((entries) => entries.map(([key]) => key)),
            store
              .query(api.scanView, { table, options })
              .then((view) => view.map((row) => keys.find(({ itemKey }) => itemKey === row.id))),
            store.query((ctx) => ctx.table(table).scan(options).keys().toArray()),
            offline.query((ctx) => ctx.table(table).scan(options).keys().toArray()),
          ]);
          expect({ options, found }).toEqual({ options, found: Array(4).fill(expected) });
          return expected.length;
        }),
      );
      expect(sizes.filter((size) => size > 1).length).toBeGreaterThan(80);
    },
  );

  test.each<ScanOptions>([
    { prefix: "a" as never },
    { exactSortKey: "a", prefix: { sortKey: "a" } },
    { cursor: "$first", limit: 1, aroundCursor: { before: 1, after: 1 } },
    { aroundCursor: { before: 1, after: 1 } },
    { cursor: "$first", aroundCursor: { before: -1, after: 1 } },
  ])("both sides refuse %j", async (options) => {
    const { store } = openTab();
    const refusal = { code: "invalid_argument" };
    await expect(store.query(api.scanRun, { table: "items", options })).rejects.toMatchObject(refusal);
    await expect(store.query((ctx) => ctx.table("items").scan(options))).rejects.toMatchObject(refusal);
  });
});
