import type { Random } from "../../support/random.ts";

const clientId = "0123456789abcdef".repeat(2);
const subscribe = [
  { id: 1, path: "list", args: { list: "a" }, digest: "0" },
  { id: 2, path: "echo", args: { value: [{ $date: 1 }, { $bytes: "AA==" }, { $int64: "1" }] } },
  { id: 3, path: "page", args: { list: "a", cursor: null, order: "asc" } },
];
const push = {
  clientId,
  mutations: [{ id: 1, path: "put", args: { id: "1", list: "a", text: "b" }, calledAtMs: 1, sentAgoMs: 1 }],
};

/** A valid frame of each kind, the hello first. */
export const SAMPLE_FRAMES = [
  { type: "hello", clientId, attempt: 1, userId: null, subscribe, push },
  { type: "changes", subscribe, unsubscribe: [1], views: [["a", "b"]], pull: 1 },
  { type: "changes", push },
  { type: "ask", id: 1, topic: "action", path: "hello", args: {} },
  { type: "presence", kind: "cursor", room: "a", state: 1 },
  { type: "ack", mark: "a" },
];

const KEYS = [
  "__proto__",
  "constructor",
  "toString",
  "length",
  "$date",
  "$int64",
  "$bytes",
  "$number",
  "$$a",
  "$",
  "\ud800",
  "a",
];
const LEAVES = [
  null,
  true,
  0,
  -1,
  0.5,
  2 ** 53,
  8.64e15,
  1e308,
  "",
  "-0",
  "AA==",
  "A",
  "9".repeat(19),
  "\u0000",
  "\udc00",
  "x".repeat(2000),
  ...KEYS,
];

export function randomJson(random: Random, depth = 2): unknown {
  if (depth === 0 || random.chance(0.5)) return random.pick(LEAVES);
  const children = Array.from({ length: random.int(0, 3) }, () => randomJson(random, depth - 1));
  return random.chance(0.4)
    ? children
    : Object.fromEntries(children.map((child) => [random.pick(KEYS), child]));
}

/** A copy with one node, somewhere, replaced or taken out. */
export function damage(random: Random, node): unknown {
  const keys = typeof node === "object" && node !== null ? Object.keys(node) : [];
  if (keys.length === 0 || random.chance(0.1)) return randomJson(random);
  const key = random.pick(keys);
  const copy = Array.isArray(node) ? [...node] : { ...node };
  copy[key] = random.chance(0.1) ? undefined : damage(random, node[key]);
  return copy;
}
