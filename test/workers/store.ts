import { env } from "cloudflare:workers";
import { getStore } from "tidewire/server";
import { app, scripts, type Reading, type Writing } from "./app.ts";

/** A new store, whose handlers a test writes in place. */
export function newStore() {
  const id = crypto.randomUUID();
  const handle = getStore(app, env, id);
  const named = (handler: (ctx: never) => unknown) => {
    const name = crypto.randomUUID();
    scripts.set(name, handler);
    return { name };
  };
  const { query, mutation } = app.functions.scripted;
  return {
    id,
    handle,
    stub: (env as { STORE: DurableObjectNamespace }).STORE.getByName(id),
    read: <T>(handler: (ctx: Reading) => T) => handle.query(query, named(handler)) as Promise<Awaited<T>>,
    write: <T>(handler: (ctx: Writing) => T) =>
      handle.mutation(mutation, named(handler)) as Promise<Awaited<T>>,
  };
}

export const idsOf = (rows: readonly { id: string }[]) => rows.map(({ id }) => id);
export const numbers = (count: number) => Array.from({ length: count }, (_, index) => index);

/** For `toMatchObject`. */
export const overLimit = (limit: string) => ({ code: "limit_exceeded", data: { limit } });
