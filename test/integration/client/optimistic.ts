import { describe, expect, test } from "vitest";
import { createRandom } from "../../support/random.ts";
import { api } from "./app.ts";
import { connectTab, counterIn, elsewhere, idsOf, openTab, showNotes } from "./harness.ts";

const note = (id: string, rank: number, color = "red") => ({ id, color, rank });
const seed = (...notes) => elsewhere((mutate) => Promise.all(notes.map((each) => mutate.put(each))));

describe("optimistic mutations", () => {
  test("C1 a write shows at once in its place in every view, and confirmation moves nothing", async () => {
    await seed(note("a", 1), note("c", 3));
    const { store, network, reconnect } = openTab();
    const [red, blue] = [showNotes(store, "red"), showNotes(store, "blue")];
    await store.pullOrThrow();
    network.cut();
    await store.mutate.put(note("b", 2));
    await store.mutate.put(note("a", 1, "blue"));
    expect([red(), blue()]).toEqual([
      ["a c", "a b c", "b c"],
      ["", "a"],
    ]);
    expect(["a", "b", "c"].map((id) => store.isPending("notes", id))).toEqual([true, true, false]);
    await reconnect();
    expect([new Set(red().slice(2)), new Set(blue().slice(1))]).toEqual([new Set(["b c"]), new Set(["a"])]);
    expect(store.isPending("notes", "a")).toBe(false);
  });

  test("C1 a full window covers up to its last row, and runs short until confirmed", async () => {
    await seed(note("a", 1), note("b", 2), note("c", 3));
    const { store, network, reconnect } = openTab();
    const shown = showNotes(store, "red", 2);
    await store.pullOrThrow();
    network.cut();
    await store.mutate.put(note("d", 4));
    await store.mutate.remove({ id: "a" });
    await reconnect();
    expect(shown()).toEqual(["a b", "b", "b c"]);
  });

  test("C1 a mutation that throws here shows nothing, and the server decides", async () => {
    await seed(note("unheld", 1));
    const { store } = await connectTab();
    const { localValue, confirmed } = await store.mutate.retitle({ id: "unheld", title: "new" });
    expect([localValue, store.isPending("notes", "unheld")]).toEqual([undefined, false]);
    expect((await confirmed).status).toBe("accepted");
  });

  test("C1 optimistic writes leave the revision alone", async () => {
    await elsewhere((mutate) => mutate.add({}));
    const { store, network } = await connectTab();
    network.cut();
    const { _revision } = (await counterIn(store))!;
    await store.mutate.add({});
    expect(await counterIn(store)).toMatchObject({ value: 2, _revision });
  });

  test("C1 a write whose answer was lost never counts twice, nor after a reload", async () => {
    const first = await connectTab();
    await first.loseAnswerTo(() => first.store.mutate.add({}));
    first.store.dispose();
    const { store } = openTab({ storage: first.storage });
    const values = new Set();
    store.subscribe(api.counters, {}, ([counter]) => values.add(counter?.value));
    store.subscribe(
      (ctx) => ctx.table("counters").get("n"),
      (counter) => values.add(counter?.value),
    );
    await store.waitForSync();
    expect([...values]).toEqual([1]);
  });

  test("Optimistic ids: every render shows one parent and one child, linked", async () => {
    const { store, reconnect } = openTab({ isUp: false });
    const parent = await store.mutate.insertItem({});
    const child = await store.mutate.insertItem({ parent: parent.localValue!.id });
    const renders: unknown[] = [];
    store.subscribeToTable("items", (entries) =>
      renders.push(entries.map(([, row]) => [row.id, row.parent])),
    );
    await reconnect();
    const linked = [
      [parent.localValue!.id, undefined],
      [child.localValue!.id, parent.localValue!.id],
    ];
    expect(renders).toEqual([linked, linked]);
    expect(await child.confirmed).toEqual({ status: "accepted", value: child.localValue });
  });

  test.each([1, 2, 3])(
    "C1 what is shown is the server's rows with the queue replayed (seed %i)",
    async (seed) => {
      const random = createRandom(seed);
      type Model = Map<string, { rank: number; title?: string }>;
      function randomWrite(): [name: string, args: object, apply: (model: Model) => unknown] {
        const [id, rank, title] = [
          random.pick(["a", "b", "c", "d", "e"]),
          random.next(),
          String(random.int(0, 99)),
        ];
        return random.pick([
          ["put", note(id, rank), (model) => model.set(id, { rank })],
          ["remove", { id }, (model) => model.delete(id)],
          ["retitle", { id, title }, (model) => model.has(id) && model.set(id, { ...model.get(id)!, title })],
        ]);
      }
      const [{ store, network }, other] = [openTab(), openTab().store];
      let shown;
      store.subscribe(api.notes, { color: "red" }, (rows) => (shown = rows));
      await store.pullOrThrow();
      network.isLosingPushes = true;
      const confirmed: Model = new Map();
      const queue: ((model: Model) => unknown)[] = [];
      for (let step = 0; step < 30; step++) {
        const [name, args, apply] = randomWrite();
        if (random.chance(0.25)) {
          await store.mutate[name](args);
          queue.push(apply);
        } else {
          await (
            await other.mutate[name](args)
          ).confirmed;
          apply(confirmed);
        }
        await store.pullOrThrow();
        const model = new Map(confirmed);
        for (const replay of queue) replay(model);
        const expected = [...model].map(([id, row]) => ({ id, ...row })).sort((a, b) => a.rank - b.rank);
        expect(shown.map(({ id, rank, title }) => ({ id, rank, title }))).toEqual(expected);
        expect(idsOf(await store.query((ctx) => ctx.table("notes").query().withIndex("by_color")))).toBe(
          idsOf(expected),
        );
      }
      expect(queue.length).toBeGreaterThan(2);
    },
  );

  test("C1 a pending write is replayed when a range that it read changes", async () => {
    const { store, network } = await connectTab();
    store.subscribe(api.handles, {}, () => {});
    network.isLosingPushes = true;
    const { localValue: id } = await store.mutate.claim({ name: "ann" });
    await elsewhere((mutate) => mutate.claim({ name: "bob" }), store);
    expect(store.isPending("handles", id!)).toBe(true);
    await elsewhere((mutate) => mutate.claim({ name: "ann" }), store);
    expect(store.isPending("handles", id!)).toBe(false);
  });
});
