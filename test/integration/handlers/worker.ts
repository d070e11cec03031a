import { createStoreClass, createWorker } from "tidewire/server";
import { app } from "./app.ts";

export class Store extends createStoreClass(app) {}

export default {
  fetch: (request, env) =>
    new URL(request.url).pathname === "/"
      ? new Response("<!doctype html>", { headers: { "Content-Type": "text/html" } })
      : createWorker(app).fetch(request, env),
};
