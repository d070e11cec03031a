import { createStoreClass, routeStoreRequest } from "tidewire/server";
import { appAt } from "./app.ts";

/** Stands in for the platform's history, which workerd lacks: a bookmark is a commit, and later rows go. */
function mockHistory({ storage }) {
  storage.onNextSessionRestoreBookmark = async (bookmark) => {
    const record = (key) =>
      storage.sql.exec("SELECT text FROM tidewire_records WHERE key = ?", key).one().text;
    for (const { sqlName } of JSON.parse(record("catalog").slice(0, -1)).tables)
      storage.sql.exec(`DELETE FROM ${sqlName} WHERE sequence > ?`, Number(bookmark));
    const head = record("head").replace(/"sequence":\d+/, `"sequence":${bookmark}`);
    storage.sql.exec("UPDATE tidewire_records SET text = ? WHERE key = 'head'", head);
    return "the-undo-bookmark";
  };
}

export function deploymentAt(version: 1 | 2) {
  const app = appAt(version);
  class Store extends createStoreClass(app) {
    constructor(state, env) {
      super(state, env);
      if (state.id.name === "with-history") mockHistory(state);
    }
  }
  async function fetch(request, env) {
    const response = await routeStoreRequest(app, request, env);
    if (response) return response;
    if (new URL(request.url).pathname !== "/bucket") return new Response("The app's own page");
    return Response.json((await env.FILES.list()).objects.map(({ key }) => key));
  }
  return { Store, worker: { fetch } };
}
