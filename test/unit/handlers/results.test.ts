import { AppError, createApi, defineSchema, defineTable, functionsFor } from "tidewire";
import { expect, test } from "vitest";
import { z } from "zod";
import { open, refusal } from "./setup.ts";

const schema = defineSchema({ posts: defineTable(z.object({ text: z.string() })) });
const builders = functionsFor(schema);
const { query } = builders;
const api = createApi<any>();
const write = (t, id, text) => t.run((ctx) => ctx.table("posts").upsert(id, { text }));

const HALF = "a😀".slice(0, 2);

test.each(["query", "mutation", "action"])("half an emoji from any %s becomes U+FFFD", async (kind) => {
  const cut = builders[kind]({ handler: () => [{ [HALF]: HALF }, "😀"] });
  const refuse = builders[kind]({ handler: () => Promise.reject(new AppError("no", "No.", HALF)) });
  const t = open(schema, { cut, refuse });
  expect(await t[kind](cut)).toEqual([{ "a\ufffd": "a\ufffd" }, "😀"]);
  await expect(t[kind](refuse)).rejects.toMatchObject({ code: "no", data: "a\ufffd" });
});

test("half an emoji is repaired in a live result, and still refused in a row", async () => {
  const t = open(schema, { cut: query({ handler: () => HALF }) });
  expect(await t.client().query(api.cut)).toBe("a\ufffd");
  await expect(write(t, "a", HALF)).rejects.toMatchObject(refusal("invalid_value", "toWellFormed"));
});

test.each([
  ["changes the result", "b", "new"],
  ["leaves the result as a new run has it", "a", "edited"],
])(
  "a query that reads the clock is current after hibernation and a write that %s",
  async (_name, id, text) => {
    let hour = 1;
    const ids = query({
      handler: async (ctx) => ({ hour, ids: (await ctx.table("posts").list()).map((post) => post.id) }),
    });
    const t = open(schema, { ids });
    await write(t, "a", "old");
    let shown;
    t.client().subscribe(api.ids, {}, (result) => (shown = result));
    await t.advance(100);
    await t.hibernate();
    hour = 2;
    await write(t, id, text);
    await t.advance(5000);
    expect(shown).toEqual(await t.query(ids));
  },
);

test("so is a view whose range comes from the clock", async () => {
  let from = "a";
  const recent = query({ handler: (ctx) => ctx.table("posts").query().range({ gte: from }) });
  const t = open(schema, { recent });
  for (const id of ["a", "b"]) await write(t, id, "old");
  let shown;
  t.client().subscribe(api.recent, {}, (rows) => (shown = rows));
  await t.advance(100);
  await t.hibernate();
  from = "b";
  await write(t, "b", "new");
  await t.advance(5000);
  expect(shown).toMatchObject([{ id: "b", text: "new" }]);
});
