import { createStoreClass, routeStoreRequest } from "tidewire/server";
import { hooks, release } from "./releases.ts";

/** A release's Worker, with routes under /test/ that hold a store's alarms and look into its database. */
export function workerOf(number) {
  const app = release(number);
  class Store extends createStoreClass(app) {
    constructor(state, env) {
      super(state, env);
      hooks.resetStore = () => state.abort();
    }

    async alarm(info) {
      if (!this.ctx.storage.kv.get("isHeld")) await super.alarm(info);
    }

    hold(isHeld) {
      this.ctx.storage.kv.put("isHeld", isHeld);
    }

    step() {
      return super.alarm();
    }

    sql(statement) {
      return this.ctx.storage.sql.exec(statement).toArray();
    }
  }
  async function fetch(request, env) {
    const [, area, store, method] = new URL(request.url).pathname.split("/");
    if (area !== "test") return routeStoreRequest(app, request, env);
    return Response.json((await env.STORE.getByName(store)[method](await request.json())) ?? null);
  }
  return { Store, worker: { fetch } };
}
