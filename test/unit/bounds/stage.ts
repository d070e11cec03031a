import { AppError, createApi, defineApp, defineSchema, defineTable, functionsFor } from "tidewire";
import { onTestFinished } from "vitest";
import * as z from "zod";
import { Stage } from "../../../src/testing/stage.ts";
import { testAppOn } from "../../../src/testing/test-app.ts";
import { hello } from "../../integration/access/raw-socket.ts";

export const upTo = (count, from = 0) => Array.from({ length: count }, (_, n) => from + n);
export const idOf = (n) => `r${String(n).padStart(6, "0")}`;
export const api: any = createApi();

const schema = defineSchema({
  notes: defineTable(z.object({ owner: z.string(), text: z.string() })).searchIndex("words", {
    fields: ["text"],
    filterFields: ["owner"],
  }),
  items: defineTable(z.object({ text: z.string() })),
});
const { query, mutation, action } = functionsFor(schema);
const args = z.any();

/** `reset` ends the store as the platform does one that has run out of memory. */
function functionsWith(reset) {
  const functions = {
    note: mutation({ args, handler: (ctx, { id, ...note }) => ctx.table("notes").upsert(id, note) }),
    search: query({
      args,
      handler: async (ctx, { owner, text }) =>
        (await ctx.table("notes").search("words", text, { filter: { owner } })).map(({ id }) => id),
    }),
    put: mutation({
      args,
      async handler(ctx, { from = 0, count = 1, chars = 1 }) {
        for (const n of upTo(count, from))
          await ctx.table("items").upsert(idOf(n), { text: "x".repeat(chars) });
      },
    }),
    remove: mutation({
      args,
      async handler(ctx, { from = 0, count = 1 }) {
        for (const n of upTo(count, from)) await ctx.table("items").delete(idOf(n));
      },
    }),
    all: query({ handler: (ctx) => ctx.table("items").query() }),
    count: query({ handler: (ctx) => ctx.table("items").query().count() }),
    gets: query({
      args,
      async handler(ctx, { n }) {
        for (const each of upTo(100, n * 100)) await ctx.table("items").get(idOf(each));
        return n;
      },
    }),
    getAtOnce: action({
      args,
      handler: async (ctx, { count }) =>
        (await Promise.all(upTo(count).map((n) => ctx.table("items").get(idOf(n))))).length,
    }),
    getInTurn: action({
      args,
      async handler(ctx, { count }) {
        for (const n of upTo(count)) await ctx.table("items").get(idOf(n));
        return count;
      },
    }),
    echo: mutation({ args, handler: (_ctx, { chars }) => "secret".padEnd(chars, "x") }),
    refuse: mutation({
      args,
      handler() {
        throw new AppError("refused", "No.", { text: "secret".padEnd(10_000, "x") });
      },
    }),
    idle: action({ args, handler() {} }),
    schedule: mutation({
      args,
      handler(ctx, { path, count = 1, delayMs = 0, chars = 0, key }) {
        for (let n = 0; n < count; n++)
          ctx.scheduler.runAfter(delayMs, functions[path], { padding: "x".repeat(chars) }, { key });
      },
    }),
    scheduleFromAction: action({
      args,
      handler: (ctx, { chars }) =>
        ctx.scheduler.runAfter(60_000, functions.idle, { padding: "x".repeat(chars) }),
    }),
    cancel: mutation({ args, handler: (ctx, { key }) => ctx.scheduler.cancel(key) }),
    fatalMutation: mutation({ args, handler: () => reset() }),
    fatalQuery: query({ args, handler: () => reset() }),
    fatalOnceWritten: query({
      handler: async (ctx) => ((await ctx.table("items").get(idOf(0))) ? reset() : 0),
    }),
  } as any;
  return functions;
}

/** A store on a virtual clock, with a count of what it asks of its disk. */
export function start(limits = {}, isolate?) {
  const counts = { statements: 0, rowsRead: 0, flushes: 0, resets: 0, mostCharsRead: 0 };
  const functions = functionsWith(() => {
    // A store that is never given up would otherwise keep the test running.
    if (++counts.resets < 20) stage.object.crash();
  });
  const app = defineApp({
    schema,
    functions,
    limits,
    authorize: () => true,
    presence: { guarded: { state: z.number(), access: functions.fatalQuery } },
  });
  const stage = new Stage(app, { storeId: `store-${++stores}` });
  const t: any = testAppOn(stage);
  onTestFinished(() => t.dispose());
  const { object } = stage;
  if (isolate) object.isolate = isolate;
  object.onFlushed = () => counts.flushes++;
  const run = object.disk.run.bind(object.disk);
  object.disk.run = (statement, ...parameters): any => {
    const rows = run(statement, ...parameters);
    const chars = rows.flat().reduce((sum: number, cell) => sum + String(cell).length, 0);
    counts.statements++;
    counts.rowsRead += rows.length;
    counts.mostCharsRead = Math.max(counts.mostCharsRead, chars);
    return rows;
  };

  return {
    t,
    object,
    functions,
    counts,
    cost: async (work) => {
      await t.settle();
      Object.assign(counts, { statements: 0, rowsRead: 0, flushes: 0, mostCharsRead: 0 });
      const usage = await t.measure(work);
      return { ...usage, ...counts };
    },
    fill: async (rows, chars = 1, from = 0) => {
      const most = Math.min(1000, Math.floor(10_000_000 / chars));
      for (let done = 0; done < rows; done += most)
        await t.mutation(functions.put, { from: from + done, count: Math.min(most, rows - done), chars });
    },
    /** A socket that sends only what it is told to, and so never says that it has its outcomes. */
    connect: (fields = {}) => {
      const frames: any[] = [];
      let pieces = "";
      const end = {
        send(text) {
          const frame = JSON.parse(text);
          if (frame.type === "ack") return void stage.clock.setTimer(() => send(frame), 0);
          if (frame.type !== "piece") return void frames.push(frame);
          pieces += frame.text;
          if (frame.last) frames.push(JSON.parse(pieces));
          if (frame.last) pieces = "";
        },
        close() {},
      };
      const send = (frame) => object.receive(end, JSON.stringify(frame));
      object.accept(end, { principal: null, expiresAtMs: stage.clock.nowMs + 3_600_000 });
      send(hello(fields));
      return {
        send,
        close: () => object.socketClosed(end),
        outcomes: () => frames.flatMap(({ outcomes = [] }) => outcomes),
        /** The latest of each subscription that was sent whole: its value, or the limit or code that refused it. */
        results: () => [
          ...new Map(
            frames
              .flatMap(({ results = [] }) => results)
              .filter(([, , { base }]) => !base)
              .map(([id, , { value, error }]) => [id, error ? (error.data?.limit ?? error.code) : value]),
          ).values(),
        ],
      };
    },
    /** The bytes of the store's own records, or of those that hold some text. */
    recordBytes: (text = "") =>
      run<[number]>(
        "SELECT total(octet_length(text)) FROM tidewire_records WHERE instr(text, ?)",
        text,
      )[0]![0],
  };
}

let stores = 0;

export const pushOf = (calls, fields = {}, clientId = hello().clientId) => ({
  clientId,
  mutations: calls.map(([path, given = {}], n) => ({
    id: n + 1,
    path,
    args: given,
    calledAtMs: 1,
    ...fields,
  })),
});

export const subscriptionsTo = (path, argsList = [{}]) =>
  argsList.map((given, id) => ({ id, path, args: given }));

export const overLimit = (limit) => ({ code: "limit_exceeded", data: { limit } });
