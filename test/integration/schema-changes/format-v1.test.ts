import { readFileSync } from "node:fs";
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
