import { defineApp } from "tidewire";
import { writes } from "./mutations.ts";
import { queriesOf } from "./queries.ts";
import { query, schemas } from "./schema.ts";

const versions = schemas.map((schema, version) => ({
  schema,
  functions: { ...writes, ...queriesOf(version) },
}));

const home = query({
  auth: "required",
  handler: (ctx) =>
    ctx
      .table("items")
      .query()
      .withIndex("by_rank", [`home-${ctx.principal.id}`]),
});

/** A token is `<user>/<device>/<expiry>`. `env` says who is banned and whether the key server is down. */
export function appOf(version, { limits, hasSync }) {
  return defineApp({
    ...versions[version]!,
    limits,
    sync: hasSync ? home : undefined,
    authenticate({ token, env }) {
      if (env.isKeyServerDown) throw new Error("Injected: the key server is down.");
      const [id, device, expiresAtMs] = token!.split("/");
      return { id: id!, claims: { device }, expiresAt: new Date(Number(expiresAtMs)) };
    },
    authorize: ({ principal, env }: any) => !env.banned.has(principal.id),
  });
}
