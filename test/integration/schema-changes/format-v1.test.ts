import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { fixturePath, readJson, serveStore } from "../../fixtures/v1/open.ts";

let served: Awaited<ReturnType<typeof serveStore>>;
beforeAll(async () => void (served = await serveStore()));
afterAll(() => served.workerd.stop());

const linesOf = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
const [{ format, version, migrations }, ...content] = linesOf(
  readFileSync(fixturePath("export.jsonl"), "utf8"),
);

async function expectFixtureIn(store) {
  const exported = linesOf(await served.tidewire("export", store));
  expect(exported).toMatchObject([{ format, version, migrations }, ...content]);
  const body = JSON.stringify({ text: "creme" });
  const found = await fetch(`${served.workerd.url}/stores/${store}/call/search`, { method: "POST", body });
  expect(await found.json()).toEqual({ value: ["null"] });
}

test("workerd opens a version 1 store", async () => {
  await expectFixtureIn("test");
});

test("a version 1 export imports, and its migration does not run again", async () => {
  await served.tidewire("import", "imported", fixturePath("export.jsonl"), "--yes");
  await expectFixtureIn("imported");
});

test("an export from before a migration is migrated once it is imported", async () => {
  const file = join(served.workerd.dataDirectory, "older.jsonl");
  const text = readFileSync(fixturePath("export.jsonl"), "utf8");
  writeFileSync(file, text.replace(/"migrations":\[.*?\]/, '"migrations":[]'));
  await served.tidewire("import", "older", file, "--yes");
  const runs = async () => {
    const response = await fetch(`${served.workerd.url}/stores/older/call/byKey`, { method: "POST" });
    return (await response.json()).value.map((note) => note.runs);
  };
  await expect.poll(runs).toEqual(Array(8).fill(2));
});

// The frames themselves are compared on the virtual clock, since they hold times and digests of times.
test("workerd takes the handshake and the hello of a version 1 client", async () => {
  const [{ connect }, hello] = readJson("conversation.json");
  const url = served.workerd.url.replace("http", "ws") + new URL(connect.url).pathname;
  const socket = new WebSocket(url, connect.subprotocols);
  onTestFinished(() => socket.close());
  const frames: unknown[] = [];
  socket.addEventListener("open", () => socket.send(JSON.stringify(hello.send)));
  socket.addEventListener("message", ({ data }) => frames.push(JSON.parse(data)));
  await expect
    .poll(() => frames)
    .toMatchObject([{ type: "welcome" }, { results: hello.answers.at(-1).results }]);
  expect(socket.protocol).toBe("tidewire.v1");
});
