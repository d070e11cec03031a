import type { Driver } from "../harness/contender.ts";
import type { Line } from "../harness/line.ts";
import { eventually } from "../harness/poll.ts";
import { selectNotes, type Note } from "../harness/workloads.ts";
import { decodeRows, encodeChanges, encodeDownloadRequest, type NoteChange } from "./tinybase-protocol.ts";

/**
 * Speaks TinyBase's protocol without its client, whose hundreds of full replicas in one process
 * would be measured in place of the server.
 */
export function createTinyBaseDriver(serverUrl: URL): Driver {
  const unacknowledgedByTitle = new Map<string | undefined, () => void>();
  let hasWitness = false;
  /** Subscribers that join between the same two writes share one download, to shorten setup. */
  let latestDownload: Promise<Note[]> | undefined;

  async function connect(line: Line, onChange: (change: NoteChange) => void) {
    let onDownload: ((notes: Note[]) => void) | undefined;
    const socket = await line.open(serverUrl, (text) => {
      const rows = decodeRows(text);
      if (rows?.isDownload) onDownload?.(rows.changes as Note[]);
      else rows?.changes.forEach(onChange);
    });
    function download(): Promise<Note[]> {
      socket.send(encodeDownloadRequest());
      return new Promise((resolve) => (onDownload = resolve));
    }
    return { socket, download };
  }

  /** TinyBase has no acknowledgement, so a write's arrival at one socket stands in for it. */
  function acknowledge({ title }: NoteChange): void {
    unacknowledgedByTitle.get(title)?.();
    unacknowledgedByTitle.delete(title);
  }

  return {
    async seed(line, notes) {
      const { socket, download } = await connect(line, () => {});
      // A server that is still starting its synchronizer drops changes; merging twice is harmless.
      const message = encodeChanges(notes);
      await eventually(async () => {
        socket.send(message);
        const stored = await download();
        if (stored.length !== notes.length) throw new Error("The server lacks the seeded notes");
      });
    },

    async subscribe(line, query) {
      const isWitness = !hasWitness;
      hasWitness = true;
      const changesById = new Map<string, NoteChange>();
      const { download } = await connect(line, (change) => {
        changesById.set(change.id, change);
        if (isWitness) acknowledge(change);
      });
      latestDownload ??= download();
      const downloaded = await latestDownload;
      return () => selectNotes(downloaded, query).map((note) => ({ ...note, ...changesById.get(note.id) }));
    },

    async connectWriter(line) {
      const socket = await line.open(serverUrl, () => {});
      return ({ id }, title) =>
        new Promise((resolve) => {
          latestDownload = undefined;
          unacknowledgedByTitle.set(title, resolve);
          socket.send(encodeChanges([{ id, title }]));
        });
    },
  };
}
