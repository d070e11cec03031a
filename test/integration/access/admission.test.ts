import { afterAll, beforeAll, describe, test } from "vitest";
import { packText } from "../../../src/values/text.ts";
import { SECRET_TEXT } from "./app.ts";
import { api, deploy, tokenFor, type Deployment } from "./deployment.ts";
import { createKey, sign, startKeyServer } from "./key-server.ts";
import { hello } from "./raw-socket.ts";

let server: Deployment;
let keyServer: Awaited<ReturnType<typeof startKeyServer>>;
beforeAll(async () => {
  keyServer = await startKeyServer();
  server = await deploy({ vars: { KEY_SERVER: new URL(keyServer.publish().url).origin } });
});
afterAll(() => Promise.all([server.stop(), keyServer.stop()]));

const bearer = (token) => ({ Authorization: `Bearer ${token}` });
const whoami = (storeId, headers) => server.call(storeId, "whoami", {}, headers);

describe.concurrent("jwt with a key server", () => {
  function publish(...keys) {
    const set = keyServer.publish(...keys);
    const storeId = `jwt-${new URL(set.url).pathname.slice(1)}`;
    return { set, storeId, callWith: async (key) => whoami(storeId, bearer(await sign(key))) };
  }

  test.for(["RS256", "ES256", "EdDSA"])("fetches %s keys once for many callers", async (alg, { expect }) => {
    const key = await createKey("one", alg);
    const { set, storeId, callWith } = publish(key);
    for (let call = 0; call < 3; call++) expect(await callWith(key)).toMatchObject({ value: "alice" });
    const client = server.client(storeId, { auth: { userId: "alice", token: () => sign(key) } });
    expect(await client.query(api.whoami)).toBe("alice");
    expect(set.requests).toBe(1);
  });

  test("accepts a key as soon as it is rotated in, and refuses the one that it replaced", async ({
    expect,
  }) => {
    const [first, second, third] = await Promise.all(["a", "b", "c"].map((kid) => createKey(kid)));
    const { set, callWith } = publish(first);
    expect((await callWith(first)).status).toBe(200);
    for (const key of [second!, third!]) {
      set.keys = [key];
      expect((await callWith(key)).status).toBe(200);
    }
    expect((await callWith(first)).status).toBe(401);
  });

  test("A4 a crowd of tokens with unknown keys shares its requests to the key server", async ({ expect }) => {
    const [key, unknown] = [await createKey("known"), await createKey("unknown")];
    const { set, callWith } = publish(key);
    await callWith(key);
    const answers = await Promise.all(
      Array.from({ length: 30 }, (_, index) => callWith({ ...unknown, kid: `k${index}` })),
    );
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([401]));
    expect(set.requests).toBeLessThan(12);
  });

  test("A1 refuses a signature by another key, and a public key used as an HMAC secret", async ({
    expect,
  }) => {
    const key = await createKey("one");
    const { callWith } = publish(key);
    const privateKey = new TextEncoder().encode(JSON.stringify(key.jwk));
    expect((await callWith(await createKey("one"))).status).toBe(401);
    expect((await callWith({ kid: "one", alg: "HS256", privateKey })).status).toBe(401);
  });

  test("tries each key for a token that names none", async ({ expect }) => {
    const key = await createKey(undefined);
    const { callWith } = publish(await createKey(undefined), key);
    expect((await callWith(key)).status).toBe(200);
    expect((await callWith(await createKey(undefined))).status).toBe(401);
  });

  test.for(["status", "html", "reset"] as const)(
    "D5 a key server's fault (%s) is retried, not a refusal",
    async (fault, { expect }) => {
      const key = await createKey("one");
      const { set, storeId, callWith } = publish(key);
      set.fault = fault;
      expect(await callWith(key)).toMatchObject({ status: 503, error: { code: "unavailable" } });
      const client = server.client(storeId, { auth: { userId: "alice", token: () => sign(key) } });
      const { confirmed } = await client.mutate.increment({ id: "n" });
      await expect.poll(() => set.requests).toBeGreaterThanOrEqual(3);
      set.fault = undefined;
      expect(await confirmed).toEqual({ status: "accepted", value: 1 });
      expect(server.logsOf(storeId)[0].message).toContain(`Could not get keys from ${set.url}`);
    },
  );
});

describe.concurrent("a refused caller", () => {
  test.for([
    ["a bad token", "", { token: "alice.wrong" }, "unauthenticated", 401],
    ["an expired token", "", { token: tokenFor("alice", -1) }, "unauthenticated", 401],
    ["authorize", "-closed", { token: tokenFor("alice") }, "forbidden", 403],
    ["a hook's fault", "", { token: tokenFor("fault") }, "unavailable", 503],
    ["another origin", "", { headers: { Origin: "https://stranger.example" } }, "protocol_error", 403],
    ["a sandboxed page", "", { headers: { Origin: "null" } }, "protocol_error", 403],
  ] as const)(
    "A1 creates no object when stopped by %s",
    async ([, suffix, options, reason, status], { expect }) => {
      const storeId = server.newStore("plain", suffix);
      const socket = await server.socket(storeId, options);
      expect(await socket.closed).toMatchObject({ reason });
      expect(socket.frames).toHaveLength(1);
      const headers = "token" in options ? bearer(options.token) : options.headers;
      expect((await whoami(storeId, headers)).status).toBe(status);
      expect(await server.control("exists", { storeId })).toBe(false);
    },
  );

  test("A1 cannot tell a store that exists from one that does not, nor which functions it has", async ({
    expect,
  }) => {
    const [used, unused] = [server.newStore(), server.newStore()];
    await server.call(used, "increment", { id: "n" });
    expect(await server.control("exists", { storeId: used })).toBe(true);
    const answers = new Set();
    for (const storeId of [used, unused]) {
      await server.control("ban", { storeId, user: "eve" });
      for (const path of ["whoami", "missing"]) {
        const { status, error } = await server.call(storeId, path, {}, bearer(tokenFor("eve")));
        answers.add(`${status} ${JSON.stringify(error)}`);
      }
    }
    expect([...answers]).toEqual([expect.stringMatching(/^403 /)]);
  });

  test("A1 Origin lets in the Worker's own and the listed ones, exactly", async ({ expect }) => {
    const storeId = server.newStore();
    for (const Origin of [server.workerd.url, "https://friend.example"]) {
      const socket = await server.socket(storeId, { headers: { Origin } });
      socket.send(hello());
      await socket.frame(({ type }) => type === "welcome");
      expect((await whoami(storeId, { Origin })).headers.get("Access-Control-Allow-Origin")).toBe(Origin);
    }
    for (const Origin of [
      "https://friend.example.stranger.example",
      "http://friend.example",
      "https://friend.example:8443",
    ]) {
      expect((await whoami(storeId, { Origin })).status).toBe(403);
    }
  });
});

describe.concurrent("the principal", () => {
  const root = { id: "root", claims: {} };
  const forged = { principal: root, expiresAtMs: 8e15, trusted: true, isAdmin: true };
  const headers = { "Tidewire-Admission": packText(JSON.stringify(forged)) };

  test("A1 is not set by a header, a body or a frame", async ({ expect }) => {
    const storeId = server.newStore();
    expect(await whoami(storeId, headers)).toMatchObject({ value: null });
    expect((await server.call(storeId, "hidden", forged, headers)).error.code).toBe("unknown_function");
    const socket = await server.socket(storeId, { headers, token: tokenFor("alice") });
    const subscribe = ["whoami", "hidden"].map((path, id) => ({ ...forged, id, path, args: {} }));
    socket.send(hello({ ...forged, userId: "alice", subscribe }));
    const { results } = await socket.frame((frame) => frame.results);
    expect(results.map(([, , { value, error }]) => value ?? error.code)).toEqual([
      "alice",
      "unknown_function",
    ]);
  });

  test.for([null, tokenFor("alice")])(
    "A3 must be the user whom the hello names",
    async (token, { expect }) => {
      const socket = await server.socket(server.newStore(), { headers, token });
      socket.send(hello({ userId: "root" }));
      expect(await socket.closed).toMatchObject({ reason: "unauthenticated" });
    },
  );

  test("A3 keeps a client id's outcomes and connection from another user who has learnt it", async ({
    expect,
  }) => {
    const storeId = server.newStore();
    const { clientId } = hello();
    const push = { clientId, mutations: [{ id: 1, path: "increment", args: { id: "n" }, calledAtMs: 1 }] };
    const sockets: Awaited<ReturnType<Deployment["socket"]>>[] = [];
    for (const userId of ["alice", "eve"]) {
      const socket = await server.socket(storeId, { token: tokenFor(userId) });
      socket.send(hello({ clientId, userId, push }));
      expect((await socket.frame((frame) => frame.outcomes)).outcomes).toEqual([
        { id: 1, value: sockets.push(socket) },
      ]);
    }
    sockets[0]!.send({ type: "changes", pull: 1 });
    await sockets[0]!.frame(({ pulled }) => pulled === 1);
  });
});

describe.concurrent("exceptions", () => {
  test("A1 reach a caller as a request id, and the log and onError in full", async ({ expect }) => {
    const storeId = server.newStore();
    const client = server.client(storeId);
    const errors = [
      ["leakingQuery", await client.query(api.leakingQuery).catch((error) => error)],
      ["leakingMutation", (await (await client.mutate.leakingMutation()).confirmed).error],
      ["leakingAction", await client.action.leakingAction().catch((error) => error)],
      ["leakingMutation", (await server.call(storeId, "leakingMutation")).error],
    ];
    for (const [source, { code, message, data }] of errors) {
      expect({ code, data }).toEqual({ code: "internal", data: { requestId: expect.any(String) } });
      expect(message).not.toContain(SECRET_TEXT);
      const told = { storeId, source, requestId: data.requestId, message: SECRET_TEXT };
      await expect
        .poll(() => server.logsOf(storeId))
        .toContainEqual({
          ...told,
          level: "error",
          event: "exception",
          stack: expect.stringContaining("leak"),
          details: expect.stringContaining("the cause"),
        });
      await expect.poll(() => server.control("errors", { storeId })).toContainEqual(told);
    }
  });

  test("D2 a thrown value that has no text fails its own mutation only", async ({ expect }) => {
    const client = server.client(server.newStore());
    const handles = await Promise.all([
      client.mutate.throwUnprintable(),
      client.mutate.increment({ id: "n" }),
    ]);
    expect(await Promise.all(handles.map(({ confirmed }) => confirmed))).toMatchObject([
      { status: "rejected", error: { code: "internal" } },
      { status: "accepted" },
    ]);
  });

  test("an AppError is not logged, and an onError that throws is", async ({ expect }) => {
    const storeId = server.newStore("plain", "-broken-hook");
    expect((await server.call(storeId, "refuse")).error).toEqual({
      code: "too_late",
      message: "It is too late.",
    });
    expect((await server.call(storeId, "leakingQuery")).status).toBe(500);
    await expect
      .poll(() => server.logsOf(storeId).map(({ event, source }) => `${event} ${source}`))
      .toEqual(["exception leakingQuery", "on_error_failed leakingQuery"]);
  });

  test("A2 that quote a token put it in no log, onError or answer", async ({ expect }) => {
    const storeId = server.newStore();
    const token = tokenFor("fault");
    const answers = [
      await (await server.socket(storeId, { token })).closed,
      await whoami(storeId, bearer(token)),
    ];
    await expect.poll(() => server.control("errors", { storeId })).toHaveLength(2);
    await expect
      .poll(() => server.logsOf(storeId))
      .toMatchObject([0, 1].map(() => ({ source: "authenticate", message: "Could not check [token]" })));
    const everything = JSON.stringify([
      answers,
      server.workerd.logs,
      await server.control("errors", { storeId }),
    ]);
    expect(everything).not.toContain("s3cret");
    expect(everything).not.toContain(packText(token));
  });
});
