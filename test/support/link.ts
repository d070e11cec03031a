import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

type Direction = "toServer" | "toClient";
type Flow = "pass" | "stall" | "drop";

/** A TCP proxy in front of a loopback server: a network that a test can break. */
export async function startLink(serverUrl: string) {
  const serverPort = Number(new URL(serverUrl).port);
  const flows: Record<Direction, Flow> = { toServer: "pass", toClient: "pass" };
  const deliveredBytes = { toServer: 0, toClient: 0 };
  const pipes = new Set<{ source: Socket; advance: () => void }>();
  let isRefusing = false;

  function relay(source: Socket, target: Socket, direction: Direction) {
    function advance() {
      const flow = flows[direction];
      // Not reading lets the sender's buffers fill, as a slow peer would.
      if (flow === "stall" || (flow === "pass" && target.writableNeedDrain)) source.pause();
      else source.resume();
      // A broken link does not carry the news of a close either.
      if (flow === "pass" && source.destroyed) {
        pipes.delete(pipe);
        target.destroySoon();
      }
    }
    const pipe = { source, advance };
    pipes.add(pipe);
    source.on("data", (chunk) => {
      if (flows[direction] === "drop" || !target.writable) return;
      deliveredBytes[direction] += chunk.length;
      if (!target.write(chunk)) source.pause();
    });
    // Resets are expected here, and "close" follows each.
    source.on("error", () => {});
    source.on("close", advance);
    target.on("drain", advance);
    advance();
  }

  function setFlow(flow: Flow, direction?: Direction) {
    if (direction) flows[direction] = flow;
    else flows.toServer = flows.toClient = flow;
    for (const pipe of pipes) pipe.advance();
  }

  function cut() {
    for (const { source } of pipes) source.destroy();
    pipes.clear();
  }

  const proxy = createServer({ noDelay: true }, (client) => {
    if (isRefusing) {
      client.resetAndDestroy();
      return;
    }
    const server = connect({ host: "127.0.0.1", port: serverPort, noDelay: true });
    relay(client, server, "toServer");
    relay(server, client, "toClient");
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");

  return {
    /** Give this to the client in place of the server's. */
    url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
    deliveredBytes,
    /** Closes the open connections. New ones succeed. */
    cut,
    /** Closes the open connections and refuses new ones, until `heal`. */
    refuse() {
      isRefusing = true;
      cut();
    },
    /** Holds bytes back until `heal`, in one direction or both. */
    stall: (direction?: Direction) => setFlow("stall", direction),
    /** Loses bytes silently. A stream with a hole is garbage, so `cut` before `heal`. */
    drop: (direction?: Direction) => setFlow("drop", direction),
    heal() {
      isRefusing = false;
      setFlow("pass");
    },
    async stop() {
      cut();
      await once(proxy.close(), "close");
    },
  };
}

export type Link = Awaited<ReturnType<typeof startLink>>;
