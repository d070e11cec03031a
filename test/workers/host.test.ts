import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { durableHost } from "../../src/server/durable-host.ts";
import { testHost } from "../support/host-contract.ts";

testHost((use) => {
  const stub = (env as { STORE: DurableObjectNamespace }).STORE.getByName(crypto.randomUUID());
  return runInDurableObject(stub, async (_object, state) => {
    await use({
      host: durableHost(state, env),
      alarmAtMs: async () => (await state.storage.getAlarm()) ?? undefined,
      connect() {
        const { 0: peer, 1: socket } = new WebSocketPair();
        const received: string[] = [];
        state.acceptWebSocket(socket);
        peer.accept();
        peer.addEventListener("message", ({ data }) => void received.push(data as string));
        return { socket, received };
      },
    });
  });
});
