import { DurableObject } from "cloudflare:workers";
import { createStoreClass, getStore, routeStoreRequest } from "tidewire/server";
import { Store as Engine } from "../../../src/engine/store.ts";
import { apps, probe } from "./app.ts";

const appOf = (storeId: string) => apps[storeId.split("-")[0]!] ?? apps.plain;
const classes = new Map(Object.values(apps).map((app) => [app, createStoreClass(app)]));

export class Store extends DurableObject {
  constructor(state, env) {
    super(state, env);
    probe.states.set(state.id.name, state);
    return new (classes.get(appOf(state.id.name))!)(state, env);
  }
}

/** The most memory that each store has counted, looked at as each round ends and before anything is trimmed. */
const peakBytes = new Map<string, number>();
const watched = new WeakSet();
// oxlint-disable-next-line typescript/unbound-method
const { accept } = Engine.prototype;
Engine.prototype.accept = function (...args) {
  accept.apply(this, args);
  const { memory, core } = this;
  if (watched.has(memory)) return;
  watched.add(memory);
  const { storeId } = core.host;
  const trim = memory.trim.bind(memory);
  memory.trim = () => {
    peakBytes.set(storeId, Math.max(peakBytes.get(storeId) ?? 0, memory.usedBytes));
    trim();
  };
};

const controls = {
  kick: ({ storeId, user, reason }, env) => getStore(appOf(storeId), env, storeId).kick(user, reason),
  ban: ({ storeId, user }) => probe.banned.add(`${storeId}/${user}`).size,
  unban: ({ storeId, user }) => probe.banned.delete(`${storeId}/${user}`),
  exists: ({ storeId }) => probe.states.has(storeId),
  resets: ({ storeId }) => probe.resets.get(storeId) ?? 0,
  errors: ({ storeId }) => probe.errors.filter((error) => error.storeId === storeId),
  peakBytes: ({ storeId }) => peakBytes.get(storeId) ?? 0,
};

export default {
  async fetch(request, env) {
    const [, first, name = ""] = new URL(request.url).pathname.split("/");
    if (first === "control") return Response.json(await controls[name](await request.json(), env));
    // A store "jwt-3" has the key server's set number 3.
    const JWKS_URL = `${env.KEY_SERVER}/${name.split("-")[1]}`;
    return (
      (await routeStoreRequest(appOf(name), request, { ...env, JWKS_URL })) ??
      new Response(null, { status: 404 })
    );
  },
};
