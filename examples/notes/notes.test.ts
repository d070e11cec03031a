import { createApi } from "tidewire";
import { createTestApp } from "tidewire/testing";
import { expect, onTestFinished, test } from "vitest";
import { app, type App } from "./backend/app.ts";
import * as notes from "./backend/notes.ts";

const api = createApi<App>();

function openBoard() {
  const board = createTestApp(app);
  onTestFinished(() => board.dispose());

  /** A browser that shows the amber column. */
  function visit() {
    const store = board.client({ optimistic: { notes } });
    const screen = { store, titles: [] as string[] };
    store.subscribe(api.notes.list, { color: "amber" }, (rows) => {
      screen.titles = rows.map((note) => note.title);
    });
    return screen;
  }

  return { board, visit };
}

test("a recoloured note goes to the top of its new column", async () => {
  const { board } = openBoard();
  const id = await board.mutation(notes.add, { color: "rose", title: "Older" });
  await board.mutation(notes.add, { color: "amber", title: "Newer" });
  await board.advance(1000);
  await board.mutation(notes.recolor, { id, color: "amber" });

  expect(await board.query(notes.list, { color: "amber" })).toMatchObject([
    { title: "Older" },
    { title: "Newer" },
  ]);
  expect(await board.query(notes.list, { color: "rose" })).toEqual([]);
});

test("a note needs a title", async () => {
  const { board } = openBoard();
  await expect(board.mutation(notes.add, { color: "sky", title: "" })).rejects.toMatchObject({
    code: "invalid_argument",
  });
});

test("a note written offline shows at once, and reaches others on reconnecting", async () => {
  const { board, visit } = openBoard();
  const [writer, reader] = [visit(), visit()];
  await board.settle();

  await board.goOffline(writer.store);
  await writer.store.mutate.notes.add({ color: "amber", title: "Buy milk" });
  await board.settle();
  expect([writer.titles, reader.titles]).toEqual([["Buy milk"], []]);

  await board.goOnline(writer.store);
  expect([writer.titles, reader.titles]).toEqual([["Buy milk"], ["Buy milk"]]);
});

test("a note whose acknowledgement is lost is added once", async () => {
  const { board, visit } = openBoard();
  const screen = visit();
  board.loseNextAcknowledgement(screen.store);
  const { confirmed } = await screen.store.mutate.notes.add({ color: "amber", title: "Once" });

  expect(await confirmed).toMatchObject({ status: "accepted" });
  expect(screen.titles).toEqual(["Once"]);
});

test("a write runs no query again, and sends nothing to other columns", async () => {
  const { board, visit } = openBoard();
  visit();

  const inView = await board.measure(() => board.mutation(notes.add, { color: "amber", title: "Seen" }));
  expect(inView.handlerRuns).toEqual({ "notes.add": 1 });
  expect(inView.bytesToClients).toBeGreaterThan(0);

  const outOfView = await board.measure(() => board.mutation(notes.add, { color: "sky", title: "Unseen" }));
  expect(outOfView.bytesToClients).toBe(0);
});

test("the board stays live while its store sleeps", async () => {
  const { board, visit } = openBoard();
  const screen = visit();
  await board.hibernate();
  await board.mutation(notes.add, { color: "amber", title: "Wake up" });
  await board.settle();
  expect(screen.titles).toEqual(["Wake up"]);
});
