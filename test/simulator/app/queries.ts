import { AppError } from "tidewire";
import * as z from "zod";
import { countStubbornly, forgotten, guard, mayEnter, query, ranked, type Probe } from "./schema.ts";

const args = z.any();

function inRoom(handler) {
  return query({
    args,
    async handler(ctx, given) {
      await guard(ctx, given.room);
      return handler(ctx, given);
    },
  });
}

/** Each version of the code gives some other results, so that one that outlives a deploy shows. */
export function queriesOf(version, probe: Probe) {
  return {
    marks: query({ args, handler: (ctx) => ctx.table("marks").query() }),
    /** Reads nothing and has no view, so only the deploy itself can tell that it has changed. */
    version: query({ args, handler: () => version }),
    ranked: inRoom((ctx, { room, order = "asc", limit, from }) => {
      const plan = ranked(ctx, room).range({ gte: from }).order(order);
      return limit === undefined ? plan : plan.limit(limit);
    }),
    labelled: inRoom((ctx, { room }) =>
      ctx
        .table("items")
        .query()
        .withIndex(version === 0 ? "by_label" : "by_name", [room])
        .limit(3),
    ),
    /** Lists the rows that have the default, among them those that are older than the field. */
    tiered: inRoom((ctx, { room }) =>
      version === 0 ? ranked(ctx, room) : ctx.table("items").query().withIndex("by_tier", [room, 1]),
    ),
    counted: inRoom((ctx, given) => countStubbornly(ctx, version, given, probe)),
    /** Does not await its access check. */
    unguarded: query({
      args,
      handler(ctx, { room, isView }) {
        forgotten.add(guard(ctx, room));
        const plan = ranked(ctx, room).limit(2);
        return isView ? plan : plan.toArray();
      },
    }),
    parallel: query({
      args,
      async handler(ctx, { room }) {
        probe.count("queries with Promise.all");
        const plan = ranked(ctx, room);
        const [, count, first] = await Promise.all([guard(ctx, room), plan.count(), plan.first()]);
        return { count, first };
      },
    }),
    /** Depends on a room's rows, but gives only the second in which it ran. */
    timed: inRoom(async (ctx, { room }) => {
      await ranked(ctx, room).toArray();
      return Math.floor(probe.nowMs() / 1000);
    }),
    heavy: query({ args, handler: () => probe.exhaust() }),
    scanned: inRoom((ctx, { room, limit, reverse }) =>
      ctx.table("items").scan({ prefix: { sortKey: `${room}/` }, limit, reverse }),
    ),
    around: inRoom((ctx, { room, id }) =>
      ctx.table("items").scan({
        prefix: { sortKey: `${room}/` },
        cursor: { sortKey: `${room}/b`, itemKey: id },
        aroundCursor: { before: 2, after: 1 },
      }),
    ),
    board: inRoom(async (ctx, { room }) => ({
      version,
      count: await ranked(ctx, room).count(),
      ends: [
        ranked(ctx, room).limit(1),
        ranked(ctx, room)
          .order("desc")
          .limit(2 + version),
      ],
    })),
    lowest: inRoom((ctx, { room }) => ranked(ctx, room).limit(2).toArray()),
    odd: inRoom((ctx, { room }) =>
      ranked(ctx, room)
        .order("desc")
        .filter(({ rank }) => rank % 2 === 1)
        .limit(2)
        .toArray(),
    ),
    digest: inRoom(async (ctx, { room }) => {
      const plan =
        version === 0 ? ranked(ctx, room) : ctx.table("items").query().withIndex("by_trail", [room]);
      const rows = await plan.toArray();
      return rows
        .map(({ id, rank, stamp }) => ({ id, rank, stamp }))
        .sort((a, b) => (a.stamp + a.id < b.stamp + b.id ? -1 : 1));
    }),
    found: inRoom(async (ctx, { room }) => {
      const rows = await (version === 0
        ? ranked(ctx, room)
            .filter(({ label }) => label === "b")
            .toArray()
        : ctx.table("items").search("by_text", "b", { filter: { room }, limit: 1000 }));
      return rows.toSorted((a, b) => (a.id < b.id ? -1 : 1));
    }),
    /** Its view moves whenever the lowest rank does. */
    ties: inRoom(async (ctx, { room }) => {
      const lowest = await ranked(ctx, room).first();
      return lowest && ctx.table("items").query().withIndex("by_rank", [room, lowest.rank]);
    }),
    fragile: inRoom(async (ctx, { room }) => {
      const count = await ranked(ctx, room).count();
      if (count % 4 === 2) throw new AppError("fragile", "Two.");
      if (count % 4 === 3) throw new Error("Three.");
      return ranked(ctx, room);
    }),
    one: query({
      args,
      async handler(ctx, { id }) {
        const row = await ctx.table("items").get(id);
        return row && (await mayEnter(ctx, row.room)) ? row : null;
      },
    }),
    mine: query({
      args,
      auth: "required",
      handler: (ctx) => ({
        device: ctx.principal.claims.device,
        rows: ranked(ctx, `home-${ctx.principal.id}`),
      }),
    }),
    rooms: query({
      args,
      handler: async (ctx) => ({
        open: ranked(ctx, "open").limit(2),
        club: (await mayEnter(ctx, "club")) ? ranked(ctx, "club") : null,
      }),
    }),
  };
}
