import { DurableObject } from "cloudflare:workers";
import type { Note } from "../harness/workloads.ts";

export { singleStoreWorker as default } from "./single-store.ts";

export type Write = Pick<Note, "id" | "color" | "title">;

const CHANGE_BYTES = 116;

/** The least that a Durable Object can do for a write: no validation, matching or recovery. */
export class Store extends DurableObject {
  readonly #sql = this.ctx.storage.sql;
  readonly #socketsByColor = new Map<string, WebSocket[]>();

  override async fetch(request: Request): Promise<Response> {
    if (request.method === "POST") {
      this.#seed(await request.json());
      return new Response();
    }
    const { 0: client, 1: socket } = new WebSocketPair();
    this.ctx.acceptWebSocket(socket);
    this.#subscribe(socket, new URL(request.url).searchParams);
    return new Response(null, { status: 101, webSocket: client });
  }

  override webSocketMessage(writer: WebSocket, message: string): void {
    const write = JSON.parse(message) as Write;
    const change = this.applyWrite(write);
    writer.send("1");
    for (const socket of this.socketsWatching(write.color)) socket.send(change);
  }

  /** Returns the text that tells subscribers of it. */
  protected applyWrite({ id, title }: Write): string {
    this.#sql.exec("UPDATE notes SET title = ? WHERE id = ?", title, id);
    return `{"id":"${id}","title":"${title}"}`.padEnd(CHANGE_BYTES);
  }

  protected socketsWatching(color: string): WebSocket[] {
    return this.#socketsByColor.get(color) ?? [];
  }

  #seed(notes: Note[]): void {
    this.#sql.exec(
      "CREATE TABLE notes (id TEXT PRIMARY KEY, color TEXT, title TEXT, body TEXT, updatedAt INTEGER)",
    );
    for (const { id, color, title, body, updatedAt } of notes) {
      this.#sql.exec("INSERT INTO notes VALUES (?, ?, ?, ?, ?)", id, color, title, body, updatedAt);
    }
  }

  #subscribe(socket: WebSocket, query: URLSearchParams): void {
    const color = query.get("color");
    const limit = query.get("limit");
    if (color !== null) {
      this.#socketsByColor.set(color, [...this.socketsWatching(color), socket]);
      this.#sendRows(socket, "SELECT * FROM notes WHERE color = ?", color);
    } else if (limit !== null) {
      // No workload writes inside the window, so the floor need not watch it.
      this.#sendRows(socket, "SELECT * FROM notes ORDER BY updatedAt DESC LIMIT ?", limit);
    }
  }

  #sendRows(socket: WebSocket, sql: string, binding: string): void {
    socket.send(JSON.stringify(this.#sql.exec(sql, binding).toArray()));
  }
}
