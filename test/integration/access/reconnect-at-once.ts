import type { Deployment } from "./deployment.ts";
import { hello } from "./raw-socket.ts";

const ROW_CHARS = 200;

/**
 * Many sockets follow one view. They connect at once, get a write, sleep through hibernation, and reconnect
 * at once: with what they hold, and then with nothing. After each wave, all must have the newest write.
 */
export async function reconnectAtOnce(server: Deployment, { sockets: socketCount, rows }) {
  const storeId = server.newStore();
  const put = (id, text) =>
    server.call(storeId, "put", { id: String(id), list: "a", text: text.padEnd(ROW_CHARS, ".") });
  for (let id = 0; id < rows; id++) await put(id, "");
  const greetings = Array.from({ length: socketCount }, () => hello());
  const waves: { name: string; current: number; ms: number; receivedChars: number }[] = [];
  let sockets: Awaited<ReturnType<Deployment["socket"]>>[] = [];
  let peakBytes = 0;

  async function connect(attempt, withDigests) {
    const old = sockets;
    for (const socket of old) socket.close();
    sockets = await Promise.all(greetings.map(() => server.socket(storeId)));
    // Every hello is sent in one go, which is the worst that a crowd can do.
    for (const [index, socket] of sockets.entries()) {
      const views = withDigests
        ? [old[index]!.frames.findLast((frame) => frame.views).views[0].slice(0, 2)]
        : [];
      socket.send({
        ...greetings[index],
        attempt,
        views,
        subscribe: [{ id: 1, path: "list", args: { list: "a" } }],
      });
    }
    await Promise.all(sockets.map((socket) => socket.frame(({ results }) => results)));
  }

  async function wave(name, start) {
    for (const socket of sockets) socket.receivedChars = 0;
    const startMs = performance.now();
    await start();
    await put(0, name);
    const hasWrite = ({ views }) => views && JSON.stringify(views[0][2][0] ?? "").includes(name);
    const arrivals = await Promise.allSettled(sockets.map((socket) => socket.frame(hasWrite)));
    waves.push({
      name,
      current: arrivals.filter(({ status }) => status === "fulfilled").length,
      ms: Math.round(performance.now() - startMs),
      receivedChars: sockets.reduce((sum, { receivedChars }) => sum + receivedChars, 0),
    });
    for (const { frames } of sockets) frames.splice(0, frames.findIndex(hasWrite));
    peakBytes = await server.control("peakBytes", { storeId });
  }

  await wave("first connection", () => connect(1, false));
  await wave("reconnecting with a cache", () => connect(2, true));
  await wave("reconnecting with none", () => connect(3, false));
  await wave("waking from hibernation", () => server.workerd.evict(storeId));
  for (const socket of sockets) socket.close();
  return { waves, peakBytes, logs: server.logsOf(storeId) };
}
