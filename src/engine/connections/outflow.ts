import type { ServerFrame } from "../../protocol/messages.ts";
import type { Runtime } from "../../values/runtime.ts";
import type { HostSocket } from "../host.ts";
import type { Memory } from "../live/memory.ts";

const WINDOW_CHARS = 2 ** 20;
const PIECE_CHARS = 2 ** 17;
const ACK_REQUEST = JSON.stringify({ type: "ack" } satisfies ServerFrame);

/** What every socket's window draws on. */
export interface SharedWindow {
  readonly memory: Memory;
  readonly runtime: Runtime;
  /** How much one socket may be sent before it is asked to acknowledge. */
  ackEveryChars(): number;
}

/** The sending side of a socket. `send` never blocks, so acknowledgements are the only sign of a slow reader. */
export class Outflow {
  readonly #socket: HostSocket;
  readonly #shared: SharedWindow;
  readonly #requests: { chars: number; atMs: number }[] = [];
  #awaitedChars = 0;
  #unaskedChars = 0;

  constructor(socket: HostSocket, shared: SharedWindow) {
    this.#socket = socket;
    this.#shared = shared;
  }

  get isBudgetSpent(): boolean {
    return this.#shared.memory.frameBytes >= this.#shared.memory.frameCapacityBytes;
  }

  /** How much more may be sent. Once the store's budget is spent, only small things, to prompt readers. */
  get roomChars(): number {
    if (!this.isBudgetSpent) return WINDOW_CHARS - this.#awaitedChars;
    return this.#awaitedChars > 0 ? 0 : this.#shared.ackEveryChars();
  }

  get waitingSinceMs(): number | undefined {
    return this.#requests[0]?.atMs;
  }

  /** Throws if the socket has closed. */
  send(text: string): void {
    if (text.length <= PIECE_CHARS) this.#socket.send(text);
    else {
      for (let start = 0; start < text.length; start += PIECE_CHARS) {
        const last = start + PIECE_CHARS >= text.length || undefined;
        const piece: ServerFrame = { type: "piece", text: text.slice(start, start + PIECE_CHARS), last };
        this.#socket.send(JSON.stringify(piece));
      }
    }
    this.#unaskedChars += text.length;
    if (this.#unaskedChars < this.#shared.ackEveryChars()) return;
    this.#socket.send(ACK_REQUEST);
    this.#requests.push({ chars: this.#unaskedChars, atMs: this.#shared.runtime.nowMs() });
    this.#await(this.#unaskedChars);
    this.#unaskedChars = 0;
  }

  /** Returns false if none was awaited, as after hibernation. */
  acknowledge(): boolean {
    const request = this.#requests.shift();
    if (request) this.#await(-request.chars);
    return request !== undefined;
  }

  release(): void {
    while (this.acknowledge());
  }

  #await(chars: number): void {
    this.#awaitedChars += chars;
    this.#shared.memory.frameBytes += chars;
  }
}
