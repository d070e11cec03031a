// What the simulated app's mutations mean, on plain maps. Nothing under oracle/ imports from src/.

export type Item = { id: string; room: string; rank: number; label?: string; trail: string; stamp: string };

export interface State {
  version: number;
  items: Map<string, Item>;
  members: Set<string>;
  /** Waiting jobs by token. */
  jobs: Map<string, { id: string; key?: string; notBeforeMs: number }>;
  /** The tokens of the operations that led here, in order. */
  applied: Set<string>;
}

/** A check that failed. `check` is its name in docs/simulator.md. */
export class Violation extends Error {
  check: string;

  constructor(check: string, message: string) {
    super(message);
    this.check = check;
  }
}

export function emptyState(): State {
  return { version: 0, items: new Map(), members: new Set(), jobs: new Map(), applied: new Set() };
}

export function mayEnter(state: State, user, room) {
  return room === "open" || room === `home-${user}` || (room === "club" && state.members.has(user));
}

function written(id, old, { room = old.room, rank = old.rank, label }: any, token): Item {
  return { id, room, rank, label, trail: `${old?.trail ?? ""}${token} `, stamp: `<${room}:${token}>` };
}

/** The ids of the rows that an operation reads and writes by id. */
export function targetsOf({ name, args }) {
  if (name === "swap") return [args.id, args.otherId];
  return ["put", "edit", "remove", "job"].includes(name) ? [args.id] : [];
}

/** What an operation makes of its target rows, where `undefined` is no row; or the code of its error. */
export function rowsAfter({ name, args }, [old, other]: (Item | undefined)[], generatedId?: string) {
  const { token, id } = args;
  if (name === "add") return { rows: [written(generatedId, undefined, args, token)], result: generatedId };
  if (name === "put") return { rows: [written(id, old, args, token)], result: old !== undefined };
  if (name === "remove") return { rows: [undefined], result: old !== undefined };
  if (name === "job") {
    const row = old && written(id, old, { ...old, rank: (old.rank + 1) % 6 }, token);
    return { rows: [row], result: old !== undefined };
  }
  if (!old) return { error: "missing" };
  if (name === "swap") {
    if (!other) return { error: "missing" };
    const first = written(id, old, { ...old, rank: other.rank }, token);
    const second = written(other.id, other, { ...other, rank: old.rank }, token);
    return { rows: [first, second], result: old.rank - other.rank };
  }
  const rank = (old.rank + args.step) % 6;
  const label = "label" in args ? (args.label ?? undefined) : old.label;
  return { rows: [written(id, old, { room: args.room, rank, label }, token)], result: rank };
}

/** The code with which the server must refuse an operation in this state, if it must. */
export function refusalOf(state: State, operation) {
  const { name, args, user } = operation;
  if (name === "job") return undefined;
  if (args.room && !mayEnter(state, user, args.room)) return "locked";
  for (const id of targetsOf(operation)) {
    const row = state.items.get(id);
    if (row && !mayEnter(state, user, row.room)) return "locked";
    if (!row && (name === "edit" || name === "swap")) return "missing";
  }
  return args.fails ? "refused" : undefined;
}

/** Runs an operation that is not refused. `generatedId` is the id that the server gave to a new row. */
export function apply(before: State, operation, generatedId: string) {
  const { name, args } = operation;
  const state: State = {
    version: before.version,
    items: new Map(before.items),
    members: new Set(before.members),
    jobs: new Map(before.jobs),
    applied: new Set(before.applied).add(args.token),
  };
  const { items, members, jobs } = state;
  if (name === "enrol") {
    members[args.isMember ? "add" : "delete"](args.user);
    return { state, result: args.isMember };
  }
  if (name === "ring") return { state, result: true };
  if (name === "sweep") {
    const inRoom = [...items.values()].filter(({ room }) => room === args.room);
    const lowest = inRoom.sort((a, b) => a.rank - b.rank || (a.id < b.id ? -1 : 1)).slice(0, 2);
    for (const { id } of lowest) items.delete(id);
    return { state, result: lowest.length };
  }
  if (name === "schedule" || name === "cancel") {
    for (const [token, { key }] of jobs) if (args.key !== undefined && key === args.key) jobs.delete(token);
    const job = { id: args.id, key: args.key, notBeforeMs: operation.issuedAtMs + args.delayMs };
    if (name === "schedule") jobs.set(`j${args.token}`, job);
    return { state, result: true };
  }
  jobs.delete(args.token);
  const ids = name === "add" ? [generatedId] : targetsOf(operation);
  const { rows, result } = rowsAfter(
    operation,
    ids.map((id) => items.get(id)),
    generatedId,
  );
  ids.forEach((id, index) => (rows![index] ? items.set(id, rows![index]) : items.delete(id)));
  return { state, result };
}
