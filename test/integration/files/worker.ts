import { createStoreClass, createWorker, getStore } from "tidewire/server";
import { filesApp, functions, verdicts } from "./app.ts";

const [lasting, brief] = [filesApp(), filesApp({ urlLifetimeMs: 2000, unattachedLifetimeMs: 1000 })];
const open = filesApp({ canUpload: functions.anyoneCanUpload });
const appOf = (name) => (name.includes("brief") ? brief : name.includes("open") ? open : lasting);
const [LastingStore, BriefStore, OpenStore] = [lasting, brief, open].map(createStoreClass);
const STUCK_BUCKET = { head() {}, delete: () => new Promise(() => {}) };
const wakings = new Map();

/** By a word in its id, a store has short lifetimes, takes anonymous uploads, or cannot remove objects. */
export class Store extends LastingStore {
  constructor(state, env) {
    const { name } = state.id;
    wakings.set(name, (wakings.get(name) ?? 0) + 1);
    if (appOf(name) === brief) return new BriefStore(state, env);
    if (appOf(name) === open) return new OpenStore(state, env);
    super(state, name.includes("stuck") ? { ...env, FILES: STUCK_BUCKET } : env);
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
    const { store, id, to, user, verdict } = Object.fromEntries(searchParams);
    if (pathname === "/wakings") return Response.json(wakings.get(store) ?? 0);
    if (pathname === "/verdict") return Response.json(verdicts.set(user, verdict).size);
    if (pathname === "/share-as-app")
      return Response.json(await getStore(open, env, store).mutation(functions.share, { id, readers: [] }));
    // An object whose store is gone, as a download that races the store's deletion finds it.
    if (pathname === "/copy") {
      const object = await env.FILES.get(`tidewire/v1/${store}/${id}`);
      await env.FILES.put(`tidewire/v1/${to}/${id}`, object.body, { customMetadata: object.customMetadata });
      return Response.json(null);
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
