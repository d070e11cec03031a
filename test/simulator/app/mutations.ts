import { AppError, unset } from "tidewire";
import * as z from "zod";
import { action, guard, mutation } from "./schema.ts";

const args = z.any();

function fields({ room, rank, label, trail = "" }: any, token) {
  const path = `${room}/${label ?? ""}`;
  return { room, rank, label, path, trail: `${trail}${token} `, stamp: `<${room}:${token}>` };
}

const changesTo = (item, token) => ({ ...fields(item, token), label: item.label ?? unset });

/** Tells the oracle what a run did: in the journal on the server, and in marks on the client. */
function recorded(handler, internal = false) {
  return mutation({
    args,
    internal,
    async handler(ctx, operation) {
      const { token } = operation;
      const seen: [string, unknown][] = [];
      const load = async (id) => {
        const row = await ctx.table("items").get(id);
        if (row && ctx.isServer && !internal) await guard(ctx, row.room);
        seen.push([id, row]);
        return row;
      };
      if (operation.room && ctx.isServer) await guard(ctx, operation.room);
      const result = String(await handler(ctx, operation, load));
      if (ctx.isServer) {
        const last = await ctx.table("journal").query().order("desc").first();
        const id = `journal-${last ? Number(last.id.slice("journal-".length)) + 1 : 100_000}`;
        await ctx.table("journal").insert({ id, token, result });
        return result;
      }
      for (const [item, row] of seen.length > 0 ? seen : [[result, null] as const]) {
        const marks = ctx.table("marks");
        const earlier = await marks
          .query()
          .range({ gt: `${item} `, lt: `${item}!` })
          .count();
        await marks.insert({ id: `${item} ${1000 + earlier}`, token, item, saw: JSON.stringify(row) });
      }
      return result;
    },
  });
}

function existing(row) {
  if (!row) throw new AppError("missing", "There is no such item.");
  return row;
}

const add = recorded((ctx, { token, ...item }) => ctx.table("items").insert(fields(item, token)));

const put = recorded(async (ctx, { token, id, ...item }, load) => {
  const old = await load(id);
  await ctx.table("items").upsert(id, fields({ ...item, trail: old?.trail }, token));
  return old !== null;
});

const edit = recorded(async (ctx, { token, id, room, step, label, fails }, load) => {
  const old = existing(await load(id));
  const rank = (old.rank + step) % 6;
  const changes = { room: room ?? old.room, rank, label: label === null ? undefined : (label ?? old.label) };
  await ctx.table("items").update(id, changesTo({ ...old, ...changes }, token));
  if (fails === "everywhere" || (fails === "on_server" && ctx.isServer)) throw new AppError("refused", "No.");
  return rank;
});

const swap = recorded(async (ctx, { token, id, otherId }, load) => {
  const [first, second] = [existing(await load(id)), existing(await load(otherId))];
  await ctx.table("items").replace(id, fields({ ...first, rank: second.rank }, token));
  await ctx.table("items").replace(otherId, fields({ ...second, rank: first.rank }, token));
  return first.rank - second.rank;
});

const remove = recorded(async (ctx, { id }, load) => {
  await load(id);
  return ctx.table("items").delete(id);
});

const sweep = recorded(async (ctx, { room }) => {
  const lowest = await ctx.table("items").query().withIndex("by_rank", [room]).limit(2).toArray();
  for (const { id } of lowest) await ctx.table("items").delete(id);
  return lowest.length;
});

const enrol = recorded(async (ctx, { user, isMember }) => {
  await (isMember ? ctx.table("members").upsert(user, {}) : ctx.table("members").delete(user));
  return isMember;
});

const job = recorded(async (ctx, { token, id }, load) => {
  const old = await load(id);
  if (old) await ctx.table("items").update(id, fields({ ...old, rank: (old.rank + 1) % 6 }, token));
  return old !== null;
}, true);

const schedule = recorded((ctx, { token, id, delayMs, key, fails }) => {
  ctx.scheduler.runAfter(delayMs, job, { token: `j${token}`, id }, { key });
  if (fails) throw new AppError("refused", "No.");
  return true;
});

/** Fails so many times before it gets through. */
const chime = action({
  args,
  internal: true,
  handler(ctx: any, { token, failures }) {
    if (ctx.env.onChime(token) <= failures) throw new Error("Injected: the action failed.");
  },
});

const ring = recorded((ctx, { token, delayMs, failures }) => {
  ctx.scheduler.runAfter(delayMs, chime, { token, failures });
  return true;
});

const cancel = recorded((ctx, { key }) => {
  ctx.scheduler.cancel(key);
  return true;
});

const relay = action({ args, handler: (ctx, operation) => ctx.runMutation(put, operation) });

export const optimistic = { add, put, edit, swap, remove };
export const writes = { ...optimistic, sweep, enrol, job, schedule, cancel, chime, ring, relay };
