import { once } from "node:events";
import type { Socket } from "node:net";
import { WebSocket } from "ws";

export type OnFrame = (text: string) => void;

export interface LineOptions {
  deflate: boolean;
  /** Sees each incoming frame before the client does. */
  onFrame?: OnFrame;
  onFault: (error: Error) => void;
}

/** One client's way to the server, tapped so that every contender is observed alike. */
export interface Line {
  /** For clients that open their own socket. */
  WebSocket: new (url: string | URL, protocols?: string | string[]) => WebSocket;
  open(url: URL, onFrame: OnFrame): Promise<WebSocket>;
  /** As TCP delivered them: compressed, with frame headers. */
  receivedWireBytes(): number;
  close(): void;
}

const NORMAL_CLOSURE = 1000;
/** `ws` compresses on a thread pool, which would space out writes that a browser sends together. */
const DEFLATE_INCOMING_ONLY = { clientNoContextTakeover: true, threshold: Infinity };

export function createLine({ deflate, onFrame, onFault }: LineOptions): Line {
  const connections: Socket[] = [];
  const sockets: WebSocket[] = [];
  let isClosed = false;

  class TappedWebSocket extends WebSocket {
    constructor(url: string | URL, protocols?: string | string[]) {
      super(url, protocols, { perMessageDeflate: deflate && DEFLATE_INCOMING_ONLY });
      sockets.push(this);
      this.on("upgrade", (response) => connections.push(response.socket));
      this.on("open", () => {
        if (deflate && !this.extensions) onFault(new Error("The server declined compression"));
      });
      this.on("error", onFault);
      this.on("close", (code, reason) => {
        if (isClosed || code === NORMAL_CLOSURE) return;
        onFault(new Error(`A socket closed with code ${code} ${reason.toString()}`));
      });
      if (onFrame) listenForText(this, onFrame);
    }
  }

  function listenForText(socket: WebSocket, listener: OnFrame): void {
    socket.on("message", (data: Buffer) => {
      try {
        listener(data.toString());
      } catch (error) {
        onFault(error as Error);
      }
    });
  }

  return {
    WebSocket: TappedWebSocket,
    async open(url, listener) {
      const socket = new TappedWebSocket(url);
      listenForText(socket, listener);
      await once(socket, "open");
      return socket;
    },
    receivedWireBytes: () => connections.reduce((sum, { bytesRead }) => sum + bytesRead, 0),
    close() {
      isClosed = true;
      for (const socket of sockets) socket.terminate();
    },
  };
}
