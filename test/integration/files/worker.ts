import { createStoreClass, createWorker } from "tidewire/server";
import { filesApp } from "./app.ts";

const [lasting, brief] = [filesApp(), filesApp({ urlLifetimeMs: 2000, unattachedLifetimeMs: 1000 })];
const appOf = (name) => (name.includes("brief") ? brief : lasting);
const [LastingStore, BriefStore] = [createStoreClass(lasting), createStoreClass(brief)];

/** Stores with "brief" in their id have short lifetimes. */
export class Store extends LastingStore {
  constructor(state, env) {
    if (appOf(state.id.name) === brief) return new BriefStore(state, env);
    super(state, env);
  }
}

export default {
  async fetch(request, env) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/")
      return new Response("<!doctype html>", { headers: { "Content-Type": "text/html" } });
    if (pathname === "/objects") {
      const { objects } = await env.FILES.list({ prefix: `tidewire/v1/${searchParams.get("store")}/` });
      return Response.json(objects.map(({ key }) => key.split("/").at(-1)));
    }
    // The same object with none of Tidewire's headers, to show that a test's file would run.
    if (pathname === "/unguarded") {
      const object = await env.FILES.get(`tidewire/v1/${searchParams.get("key")}`);
      return new Response(object.body, { headers: { "Content-Type": object.httpMetadata.contentType } });
    }
    const bindings = pathname.includes("unbound") ? { ...env, FILES: undefined } : env;
    const response = await createWorker(appOf(pathname)).fetch(request, bindings);
    if (!searchParams.has("inline")) return response;
    // As behind a proxy that drops one of the two defences.
    const weakened = new Response(response.body, response);
    weakened.headers.delete("Content-Disposition");
    return weakened;
  },
};
