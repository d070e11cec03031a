import { createStoreClass, getStore, routeStoreRequest } from "tidewire/server";
import { app } from "./app.ts";

export class Store extends createStoreClass(app) {}

export default {
  async fetch(request, env) {
    const routed = await routeStoreRequest(app, request, env);
    if (routed) return routed;
    const [, route, storeId, userId] = new URL(request.url).pathname.split("/");
    if (route === "kick") return Response.json(await getStore(app, env, storeId!).kick(userId!, "Goodbye."));
    return new Response("Not found", { status: 404 });
  },
};
