import { once } from "node:events";
import { WebSocket } from "ws";

/** The live bytes of a Worker's whole isolate, its code included. */
export async function readHeapBytes(inspectorUrl: URL): Promise<number> {
  const origin = `http://127.0.0.1:${inspectorUrl.port}`;
  const [target] = (await (await fetch(`${origin}/json`)).json()) as { webSocketDebuggerUrl: string }[];
  const socket = new WebSocket(target!.webSocketDebuggerUrl, { origin });
  await once(socket, "open");
  let lastId = 0;
  function call<Result>(method: string): Promise<Result> {
    const id = ++lastId;
    socket.send(JSON.stringify({ id, method }));
    return new Promise((resolve) => {
      socket.on("message", (data: Buffer) => {
        const message = JSON.parse(data.toString()) as { id?: number; result: Result };
        if (message.id === id) resolve(message.result);
      });
    });
  }
  try {
    // Taking a snapshot collects the garbage first.
    await call("HeapProfiler.takeHeapSnapshot");
    return (await call<{ usedSize: number }>("Runtime.getHeapUsage")).usedSize;
  } finally {
    socket.terminate();
  }
}
