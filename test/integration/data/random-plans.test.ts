import { expect, test } from "vitest";
import { createRandom, type Random } from "../../support/random.ts";
import { api, numbers, shareWorkerd } from "./stage.ts";

const stage = shareWorkerd();

// The oracle is a plain array, filtered and sorted with no code from src/.
const TEXTS = ["", "a", "a\0", "ab", "b", "\uff3a", "\u{1d655}"];
const IDS = ["a", "b", "\uff3a", "\u{1d655}"].flatMap((start) =>
  numbers(5).map((n) => start + "1".repeat(n)),
);
const BOARDS = ["a", "ab"];
const FIELDS_OF_INDEX = { by_board: ["board", "rank"], by_title: ["title"] };

const compare = (a, b): number =>
  typeof a === "number" ? a - b : Buffer.compare(Buffer.from(a), Buffer.from(b));
const compareAll = (a, b): number => a.map((part, index) => compare(part, b[index])).find(Boolean) ?? 0;

function expectedOfPlan(rows, { index, prefix = [], range = {}, order, limit }: any) {
  const fields = [...(FIELDS_OF_INDEX[index] ?? []), "id"];
  const keyOf = (row) => fields.map((field) => row[field]);
  const holds = { gt: (n) => n > 0, gte: (n) => n >= 0, lt: (n) => n < 0, lte: (n) => n <= 0 };
  const found = rows
    .filter((row) => !keyOf(row).includes(undefined) && compareAll(prefix, keyOf(row)) === 0)
    .filter((row) =>
      Object.entries(range).every(([name, bound]) => holds[name](compare(keyOf(row)[prefix.length], bound))),
    )
    .sort((a, b) => compareAll(keyOf(a), keyOf(b)));
  return (order === "desc" ? found.reverse() : found).slice(0, limit);
}

function expectedOfScan(rows, { prefix = {}, exactSortKey, cursor, limit, reverse, aroundCursor }: any) {
  const keyOf = (row) => [row.label ?? "", row.id];
  const sign = reverse ? -1 : 1;
  const found = rows
    .filter(
      (row) => row.id.startsWith(prefix.itemKey ?? "") && keyOf(row)[0].startsWith(prefix.sortKey ?? ""),
    )
    .filter((row) => exactSortKey === undefined || keyOf(row)[0] === exactSortKey)
    .sort((a, b) => sign * compareAll(keyOf(a), keyOf(b)));
  if (!cursor) return found.slice(0, limit);
  const onSide = (side) =>
    found.filter(
      (row) => Math.sign(sign * compareAll(keyOf(row), [cursor.sortKey, cursor.itemKey])) === side,
    );
  if (!aroundCursor) return onSide(1).slice(0, limit);
  const before = onSide(-1).reverse().slice(0, aroundCursor.before).reverse();
  return [...before, ...onSide(0), ...onSide(1).slice(0, aroundCursor.after)];
}

function randomPlan({ pick, chance, int }: Random): any {
  const limit = chance(0.7) ? int(0, 4) : undefined;
  if (chance(0.3)) {
    const cursor = chance(0.5) ? { sortKey: pick(TEXTS), itemKey: pick(IDS) } : undefined;
    const selection = pick([
      {},
      {},
      { prefix: { sortKey: "a" } },
      { prefix: { itemKey: "b" } },
      { exactSortKey: pick(TEXTS) },
    ]);
    const extent =
      cursor && chance(0.6) ? { aroundCursor: { before: int(0, 3), after: int(0, 3) } } : { limit };
    return { table: "things", scan: { ...selection, ...extent, cursor, reverse: chance(0.5) } };
  }
  const [start, bound] = pick<[object, () => unknown]>([
    [{}, () => pick(IDS)],
    [{ index: "by_title" }, () => pick(TEXTS)],
    [{ index: "by_board" }, () => pick(BOARDS)],
    [{ index: "by_board", prefix: [pick(BOARDS)] }, () => int(-3, 3)],
  ]);
  const operators = [pick(["gt", "gte"]), pick(["lt", "lte"])].filter(() => chance(0.3));
  const range = Object.fromEntries(operators.map((operator) => [operator, bound()]));
  return { ...start, range, limit, order: pick(["asc", "desc"]) };
}

function randomWrite({ pick, chance, int }: Random) {
  const text = chance(0.8) ? pick(TEXTS) : undefined;
  const [table, value] = chance(0.3)
    ? ["things", { label: text, n: int(0, 2) }]
    : ["notes", { board: pick(BOARDS), rank: int(-3, 3), title: text }];
  return { table, id: pick(IDS), value: chance(0.75) ? value : undefined };
}

const withoutSystemFields = ({ _revision, _commitSequence, _createdAt, _updatedAt, ...row }) => row;

// The last store has so little memory that results, snapshots and history are dropped all the time.
test.each([
  [1, 48e6],
  [2, 48e6],
  [3, 12_000],
])(
  "R1 every subscription equals a plain filter and sort after random writes, seed %i in %i bytes",
  async (seed, memoryBytes) => {
    await fetch(`${stage.workerd.url}/memory?bytes=${memoryBytes}`);
    const random = createRandom(seed);
    const store = stage.newStore();
    const clients = [store.client(), store.client()];
    let rows: { table: string; id: string; value: object }[] = [];
    let rowsCompared = 0;

    function subscribe() {
      const plan = randomPlan(random);
      const kind = random.pick(["view", "nestedView", "computed"]);
      const watch = random.pick(clients).client.watch(api[kind], plan);
      return { plan, kind, watch, stop: watch.subscribe(() => {}) };
    }
    const subscriptions = numbers(40).map(subscribe);

    for (const step of numbers(40)) {
      for (const _mutation of numbers(random.int(1, 3))) {
        const writes = numbers(random.pick([1, 1, 2, 8])).map(() => randomWrite(random));
        const fail = random.chance(0.1);
        void clients[0]!.client.mutate.write({ writes, fail });
        for (const { table, id, value } of fail ? [] : writes) {
          rows = rows
            .filter((row) => row.table !== table || row.id !== id)
            .concat(value ? { table, id, value } : []);
        }
      }
      subscriptions.shift()!.stop();
      subscriptions.push(subscribe());
      await clients[0]!.client.waitForSync();
      await Promise.all(clients.map(({ sync }) => sync()));

      for (const { plan, kind, watch } of subscriptions) {
        const plain = rows
          .filter(({ table }) => table === (plan.table ?? "notes"))
          .map(({ id, value }) => ({ id, ...value }));
        const expected = plan.scan ? expectedOfScan(plain, plan.scan) : expectedOfPlan(plain, plan);
        const data: any = watch.current().data;
        const shown = kind === "nestedView" ? data.inner[0].rows : data;
        expect(shown.map(withoutSystemFields), `step ${step}, ${kind} ${JSON.stringify(plan)}`).toEqual(
          expected,
        );
        rowsCompared += expected.length;
      }
      if (step % 10 === 9) await store.evict();
    }
    expect(rowsCompared).toBeGreaterThan(1000);
  },
);
