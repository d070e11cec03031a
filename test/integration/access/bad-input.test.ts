import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { packText, unpackText } from "../../../src/values/text.ts";
import { createRandom } from "../../support/random.ts";
import { api, deploy, type Deployment } from "./deployment.ts";
import { hello, newClientId } from "./raw-socket.ts";
import { damage, SAMPLE_FRAMES } from "./samples.ts";

let server: Deployment;
beforeAll(async () => void (server = await deploy()));
afterAll(() => server.stop());

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
const subscribeWith = (args) =>
  `{"type":"changes","subscribe":[{"id":1,"path":"echo","args":{"value":${args}}}]}`;
const pushOf = (...ids) => ({
  type: "changes",
  push: {
    clientId: newClientId(),
    mutations: ids.map((id) => ({ id, path: "increment", args: { id: "bad" }, calledAtMs: 1 })),
  },
});

describe("a bad frame closes its own socket with protocol_error, while another client goes on", () => {
  const storeId = "plain-frames";
  let bystander;
  let writes = 0;
  beforeAll(() => void (bystander = server.client(storeId)));

  test.for<[string, () => unknown[], string]>([
    ["not JSON", () => [hello(), "{"], "not JSON"],
    ["empty", () => [hello(), ""], "not JSON"],
    ["null", () => [hello(), "null"], "no known type"],
    ["binary", () => [hello(), new Uint8Array([123, 125])], "not binary"],
    ["of the type __proto__", () => [hello(), { type: "__proto__" }], "no known type"],
    ["oversized", () => [hello(), " ".repeat(8 * 2 ** 20 + 1)], "at most 8388608 characters"],
    ["nested 100,000 deep", () => [hello(), subscribeWith(nested(100_000))], '"subscribe" is malformed'],
    [
      "of two million objects",
      () => [hello(), subscribeWith(`[${"{},".repeat(2e6)}0]`)],
      "arrays and objects",
    ],
    ["with an infinite number", () => [hello(), subscribeWith("1e999")], '"subscribe" is malformed'],
    ["with a short client id", () => [hello({ clientId: "1" })], '"clientId" is malformed'],
    ["before the hello", () => [pushOf(1)], "hello first"],
    ["a second hello", () => [hello(), hello()], "hello first, and once"],
    ["with mutations out of order", () => [hello(), pushOf(2, 1)], '"push" is malformed'],
    ["with one mutation twice", () => [hello(), pushOf(1, 1)], '"push" is malformed'],
    [
      "with 401 mutations",
      () => [hello(), pushOf(...Array.from({ length: 401 }, (_, id) => id + 1))],
      '"push" is malformed',
    ],
  ])("A4 %s", async ([, frames, message]) => {
    const socket = await server.socket(storeId);
    for (const frame of frames()) socket.send(frame);
    expect(await socket.closed).toMatchObject({
      code: 4000,
      reason: "protocol_error",
      message: expect.stringContaining(message),
    });
    expect(await (await bystander.mutate.increment({ id: "n" })).confirmed).toMatchObject({
      value: ++writes,
    });
    expect(await bystander.query(api.count, { id: "bad" })).toBe(0);
    expect(server.logsOf(storeId)).toEqual([]);
  });
});

test.for(["__proto__", "constructor", "toString", "__proto__.polluted", "whoami.handler", "hidden"])(
  "A1 the path %s is an unknown function on every route",
  async (path) => {
    const storeId = server.newStore();
    const socket = await server.socket(storeId);
    const call = { id: 1, path, args: {} };
    socket.send(
      hello({
        subscribe: [call],
        push: { clientId: newClientId(), mutations: [{ ...call, calledAtMs: 1 }] },
      }),
    );
    socket.send({ type: "ask", topic: "action", ...call });
    socket.send({ type: "presence", kind: path, room: path, state: 1 });
    const errors = [
      (await socket.frame(({ results }) => results)).results[0][2].error,
      (await socket.frame(({ outcomes }) => outcomes)).outcomes[0].error,
      (await socket.frame(({ type }) => type === "answer")).error,
      (await server.call(storeId, path)).error,
    ];
    expect(errors.map(({ code }) => code)).toEqual(Array(4).fill("unknown_function"));
    expect((await socket.frame(({ type }) => type === "room")).error.code).toBe("invalid_argument");
  },
);

test("__proto__ in arguments is only a key", async () => {
  const text = '{"__proto__":{"polluted":true}}';
  expect(JSON.stringify((await server.call("plain-keys", "echo", `{"value":${text}}`)).value)).toBe(text);
});

test.for([
  ["not JSON", "{", 400, "invalid_argument"],
  ["nested 100,000 deep", nested(100_000), 413, "limit_exceeded"],
  ["nested 70 deep", `{"value":${nested(70)}}`, 413, "limit_exceeded"],
  ["an infinite number", '{"value":1e999}', 400, "invalid_value"],
  ["half a surrogate pair", '{"value":"\\ud800"}', 400, "invalid_value"],
] as const)("a request whose body is %s is refused", async ([, body, status, code]) => {
  expect(await server.call("plain-bodies", "echo", body)).toMatchObject({ status, error: { code } });
});

test("a client of another protocol version is told to upgrade", async () => {
  const socket = await server.socket("plain-version", { protocols: ["tidewire.v999"] });
  expect(await socket.closed).toMatchObject({ reason: "upgrade_required" });
  expect(await server.control("exists", { storeId: "plain-version" })).toBe(false);
});

test("A4 damaged frames get an answer or a typed close, and never fault the store", async () => {
  const storeId = server.newStore("unmetered");
  const random = createRandom(4);
  const endings = new Set();
  for (let round = 0; round < 80; round++) {
    const socket = await server.socket(storeId);
    socket.send(hello());
    socket.send(JSON.stringify(damage(random, random.pick(SAMPLE_FRAMES.slice(1)))));
    socket.send({ type: "changes", pull: 999 });
    endings.add(
      await socket
        .frame(({ pulled }) => pulled === 999)
        .then(
          () => "answered",
          async () => (await socket.closed).reason,
        ),
    );
    socket.close();
  }
  expect(endings).toEqual(new Set(["answered", "protocol_error"]));
  expect(server.logsOf(storeId)).toEqual([]);
});

test("A1 a forged cursor stays inside its plan's range", async () => {
  const client = server.client(server.newStore("unmetered"));
  const lists = ["", "l", "m", "m\u0000", "m\u0001", "mm", "n"];
  for (const [index, list] of lists.entries())
    for (const id of "abc") void client.mutate.put({ id: id + index, list, text: "" });
  await client.waitForSync();
  const page = (list, cursor, order) => client.query(api.page, { list, cursor, order });
  const cursors = await Promise.all(lists.map(async (list) => (await page(list, null, "asc")).cursor));
  const [mark] = cursors[0].split(".");
  const random = createRandom(5);
  const forged = Array.from({ length: 150 }, () => {
    const key = unpackText(random.pick(cursors).split(".")[1]);
    const tail = random.pick(["", "\u0001", "\u0002", "\ud7ff", "\ue000", "\u0000", "z", "' OR 1=1 --"]);
    return `${mark}.${packText(key.slice(0, random.int(0, key.length)) + tail)}`;
  });
  const seen = await Promise.all(
    [...cursors, ...forged].flatMap((cursor) =>
      ["asc", "desc"].map((order) =>
        page("m", cursor, order).then(
          ({ rows }) => rows.map(({ list }) => list),
          ({ code }) => [code],
        ),
      ),
    ),
  );
  expect(new Set(seen.flat())).toEqual(new Set(["m", "invalid_argument"]));
});

test("A1 the digest of an empty view does not buy its deleted or overwritten values", async () => {
  const storeId = server.newStore();
  const subscribe = [{ id: 1, path: "list", args: { list: "a" } }];
  const member = await server.socket(storeId);
  member.send(hello({ subscribe }));
  const [[viewId, emptyDigest]] = (await member.frame(({ views }) => views)).views;
  for (const [id, text] of [
    ["1", "regretted"],
    ["2", "regretted"],
    ["1", "polite"],
  ])
    await server.call(storeId, "put", { id, list: "a", text });
  await server.call(storeId, "remove", { id: "2" });
  const newcomer = await server.socket(storeId);
  newcomer.send(hello({ subscribe, views: [[viewId, emptyDigest]] }));
  const { views } = await newcomer.frame((frame) => frame.views);
  expect(views[0][3]).toBe(emptyDigest);
  expect(JSON.stringify(views)).toContain("polite");
  expect(JSON.stringify(views)).not.toContain("regretted");
});
