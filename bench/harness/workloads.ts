export interface Note {
  id: string;
  color: string;
  title: string;
  body: string;
  updatedAt: number;
}

/** Both kinds list their rows newest first. */
export type NoteQuery = { kind: "color"; color: string } | { kind: "latest"; limit: number };

export interface Workload {
  notes: Note[];
  /** One for each subscriber. */
  queries: NoteQuery[];
  /** Writes visit these in turn. */
  writtenNotes: Note[];
}

const BODY_BYTES = 100;

/** Every subscriber watches its own colour of 20 rows. */
export function slicedWorkload(subscriberCount: number): Workload {
  const notes = makeNotes(subscriberCount * 20, subscriberCount);
  const queries = Array.from({ length: subscriberCount }, (_, index) => colorQuery(index));
  return { notes, queries, writtenNotes: notes };
}

/** Every subscriber watches the same 200 rows. */
export function sharedWorkload(subscriberCount: number): Workload {
  const notes = makeNotes(200, 1);
  const queries = Array.from({ length: subscriberCount }, () => colorQuery(0));
  return { notes, queries, writtenNotes: notes };
}

/** Every subscriber watches the latest 50 rows, and writes land among the others. */
export function windowWorkload(subscriberCount: number, rowCount = 10_000): Workload {
  const limit = 50;
  const notes = makeNotes(rowCount, Math.ceil(rowCount / 200));
  const queries = Array.from({ length: subscriberCount }, (): NoteQuery => ({ kind: "latest", limit }));
  return { notes, queries, writtenNotes: notes.slice(0, -limit) };
}

export function selectNotes(notes: Iterable<Note>, query: NoteQuery): Note[] {
  const all = [...notes];
  return query.kind === "color"
    ? newestFirst(all.filter((note) => note.color === query.color))
    : newestFirst(all).slice(0, query.limit);
}

function newestFirst(notes: Note[]): Note[] {
  return notes.sort((left, right) => right.updatedAt - left.updatedAt);
}

function makeNotes(rowCount: number, colorCount: number): Note[] {
  return Array.from({ length: rowCount }, (_, index) => ({
    id: `note-${String(index).padStart(7, "0")}`,
    color: colorName(index % colorCount),
    title: "Untitled",
    body: `Body of note ${index}`.padEnd(BODY_BYTES, "."),
    updatedAt: Date.UTC(2026, 0, 1) + index * 1000,
  }));
}

function colorQuery(index: number): NoteQuery {
  return { kind: "color", color: colorName(index) };
}

function colorName(index: number): string {
  return `color-${index}`;
}
