import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { exportJWK, generateKeyPair, SignJWT } from "jose";

export const ISSUER = "https://issuer.example";
export const AUDIENCE = "tidewire-tests";

export async function createKey(kid: string | undefined, alg = "ES256") {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  return { kid, alg, privateKey, jwk: { ...(await exportJWK(publicKey)), kid, alg } };
}

/** A token for `alice`, good for ten minutes unless `claims` says otherwise. */
export function sign({ kid, alg, privateKey }, claims = {}) {
  const exp = Math.floor(Date.now() / 1000) + 600;
  return new SignJWT({ sub: "alice", iss: ISSUER, aud: AUDIENCE, exp, ...claims })
    .setProtectedHeader({ alg, kid })
    .sign(privateKey);
}

/** Serves key sets on loopback. Each has a path of its own, so that no test finds another's keys cached. */
export async function startKeyServer() {
  const sets: {
    url: string;
    keys: { jwk: object }[];
    requests: number;
    fault?: "status" | "html" | "reset";
  }[] = [];
  const server: Server = createServer((request, response) => {
    const set = sets[Number(request.url!.slice(1))]!;
    set.requests++;
    if (set.fault === "reset") request.socket.destroy();
    else if (set.fault) response.writeHead(set.fault === "status" ? 500 : 200).end("<h1>Sorry</h1>");
    else response.end(JSON.stringify({ keys: set.keys.map(({ jwk }) => jwk) }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    publish(...keys) {
      const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${sets.length}`;
      sets.push({ url, keys, requests: 0 });
      return sets.at(-1)!;
    },
    async stop() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}
