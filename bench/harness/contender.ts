import type { Line } from "./line.ts";
import type { Note, NoteQuery } from "./workloads.ts";

export interface Contender {
  /** A module that exports a Worker by default and a Durable Object class named `Store`. */
  workerUrl: URL;
  createDriver(serverUrl: URL): Driver | Promise<Driver>;
}

/** The client side of a contender. Each call opens its sockets through the line that it is given. */
export interface Driver {
  /** Resolves once the server holds the notes. */
  seed(line: Line, notes: Note[]): Promise<void>;
  /** Resolves once the first result has arrived. */
  subscribe(line: Line, query: NoteQuery): Promise<ReadNotes>;
  connectWriter(line: Line): Promise<SetTitle>;
  /** Stops clients that would otherwise reconnect when their lines close. */
  dispose?(): void;
}

/** What a subscriber shows now, without asking the server. */
export type ReadNotes = () => readonly Note[];

/** Resolves once the server has acknowledged the write. */
export type SetTitle = (note: Note, title: string) => Promise<void>;
