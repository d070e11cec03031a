import type { Register } from "tidewire";
import { createStoreClass, routeStoreRequest } from "tidewire/server";
import { app } from "./app.ts";
import { devSignIn } from "./dev-sign-in.ts";

export class Store extends createStoreClass(app) {}

export default {
  async fetch(request: Request, env: Register["env"]) {
    if (new URL(request.url).pathname === "/dev/sign-in") return devSignIn(request, env);
    return (await routeStoreRequest(app, request, env)) ?? new Response("Not found", { status: 404 });
  },
};
