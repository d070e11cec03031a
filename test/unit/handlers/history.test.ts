import { createApi, defineApp, defineSchema, defineTable, functionsFor, unset } from "tidewire";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { Stage } from "../../../src/testing/stage.ts";
import { testAppOn } from "../../../src/testing/test-app.ts";

const schema = defineSchema({
  posts: defineTable(z.object({ text: z.string(), note: z.string().optional() })),
});
const { query } = functionsFor(schema);
const functions = {
  view: query({ handler: (ctx) => ctx.table("posts").query() }),
  list: query({ handler: (ctx) => ctx.table("posts").list() }),
};
const app = defineApp({ schema, functions, authorize: () => true });

const UNTOUCHED = "untouched ".repeat(200);
const redactions = {
  "replaced text": [
    (posts) => posts.update("a", { text: "secret" }),
    (posts) => posts.update("a", { text: "-" }),
  ],
  "a removed field": [
    (posts) => posts.update("a", { note: "secret" }),
    (posts) => posts.update("a", { note: unset }),
  ],
  "a deleted row": [
    (posts) => posts.insert({ id: "secret", text: "secret" }),
    (posts) => posts.delete("secret"),
  ],
  "a new row's first text": [
    (posts) => posts.insert({ id: "b", text: "secret" }),
    (posts) => posts.update("b", { text: "-" }),
  ],
  "a row that was made again": [
    (posts) => posts.update("a", { note: "secret" }),
    (posts) => posts.delete("a"),
    (posts) => posts.insert({ id: "a", text: "-" }),
  ],
};
const cases = Object.keys(functions).flatMap((path) => Object.keys(redactions).map((name) => [path, name]));

test.each(cases)("a client that returns to a %s is sent only a patch, without %s", async (path, name) => {
  // The stage, since no public call shows the frames.
  const stage = new Stage(app);
  const t = testAppOn<typeof app>(stage);
  onTestFinished(() => t.dispose());
  const write = (change) => t.run((ctx) => change(ctx.table("posts")));
  await write((posts) => posts.insert({ id: "a", text: "hello" }));
  await write((posts) => posts.insert({ id: "z", text: UNTOUCHED }));
  const [staying, returning] = [t.client(), t.client()];
  let shown;
  staying.subscribe(createApi<any>()[path], {}, () => {});
  returning.subscribe(createApi<any>()[path], {}, (rows) => (shown = rows));
  await t.settle();

  await t.goOffline(returning);
  for (const change of redactions[name]) await write(change);
  let frames = "";
  stage.seatOf(returning).network.onSent = (text) => (frames += text);
  await t.goOnline(returning);

  expect(shown).toEqual(await t.query(functions[path]));
  expect(frames).toContain('"patches"');
  expect(frames).not.toMatch(/secret|untouched/);
});
