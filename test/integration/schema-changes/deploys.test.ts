import { createApi } from "tidewire";
import { createClient, memoryStorage } from "tidewire/client";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startDeployment } from "./deployment.ts";
import { itemId, release } from "./releases.ts";

// One history of deploys, since each restarts workerd. Each concern has a store of its own.

const LARGE_ROWS = 4500;
const api = createApi<any>() as any;
const device = memoryStorage();
let deployment: Awaited<ReturnType<typeof startDeployment>>;
const store = (id) => deployment.store(id);

function clientOf(number, id, options = {}): any {
  const client = createClient({
    url: deployment.workerd.url,
    store: id,
    schema: release(number).schema,
    ...options,
  });
  onTestFinished(() => client.dispose());
  return client;
}

const byRank = (rows) => rows.toSorted((a, b) => a.rank - b.rank).map(({ id }) => id);
const runsOf = async (id) => (await store(id).call("all")).map(({ runs }) => runs);

beforeAll(async () => {
  deployment = await startDeployment();
  for (const id of ["small", "duplicates", "bad", "fatal", "queued"]) await store(id).seed(5);
  for (const id of ["large", "watched"]) {
    await store(id).seed(LARGE_ROWS);
    await store(id).control("hold", true);
  }
  await store("small").call("write", {
    table: "drafts",
    method: "insert",
    args: [{ id: "d", text: "kept" }],
  });
  for (const rank of [0, 2, 4]) await store("duplicates").write("update", itemId(rank), { email: "same" });
  await store("bad").write("update", itemId(3), { title: "bad" });
  await store("fatal").write("update", itemId(3), { title: "fatal" });
});
afterAll(() => deployment.workerd.stop());

describe("a deploy", () => {
  test("upgrades an older app's queue, fails the rest with its arguments, and rebuilds the replica", async () => {
    const old = clientOf(1, "queued", { storage: device });
    old.subscribe(api.top, {}, () => {});
    await old.pullOrThrow();
    expect(await old.query((ctx) => ctx.table("items").list())).toHaveLength(2);
    await deployment.workerd.kill();
    await old.mutate.setName({ id: itemId(4), name: "renamed" });
    await old.mutate.archive({ id: itemId(1), at: new Date(5) });
    await old.mutate.setName({ id: itemId(3), name: 7 });
    old.dispose();

    const updated = clientOf(2, "queued", { storage: device });
    updated.onFailedMutation(() => {});
    await updated.waitForLocalData();
    expect(await updated.query((ctx) => ctx.table("items").list())).toEqual([]);
    expect(updated.getPendingCount()).toBe(3);

    await deployment.deploy(2);
    await updated.waitForSync();
    expect((await updated.query(api.top))[0]).toMatchObject({ title: "renamed", runs: 1 });
    expect(await updated.getFailedMutations()).toMatchObject([
      {
        mutation: { name: "archive", args: { id: itemId(1), at: new Date(5) } },
        error: { code: "unknown_function" },
      },
      { mutation: { name: "setName", args: { name: 7 } }, error: { code: "internal" } },
    ]);
  });

  test("indexes and migrates a small store before its first answer", async () => {
    expect(await store("small").call("top")).toMatchObject([
      { rank: 4, runs: 1 },
      { rank: 3, runs: 1 },
    ]);
    expect(await store("small").call("search", { text: "n3" })).toEqual([itemId(3)]);
  });

  test("runs no migration over what a new store is given", async () => {
    await store("new").seed(2);
    await store("new").control("step");
    expect(await runsOf("new")).toEqual([undefined, undefined]);
  });

  test("reports the duplicates of a unique index, keeps them, and refuses more", async () => {
    const duplicates = store("duplicates");
    expect(await duplicates.call("all")).toHaveLength(5);
    await expect
      .poll(() => deployment.logged("unique_index_has_duplicates", "duplicates"))
      .toMatchObject([{ index: "by_email", duplicates: [[0, 2, 4].map(itemId)] }]);
    await expect(duplicates.write("update", itemId(1), { email: "same" })).rejects.toMatchObject({
      code: "already_exists",
    });
    await duplicates.write("update", itemId(0), { title: "still writable" });
  });

  test("stops a migration at a bad row, and goes on serving", async () => {
    expect(await runsOf("bad")).toEqual([1, 1, 1, undefined, undefined]);
    await expect
      .poll(() => deployment.logged("migration_failed", "bad"))
      .toMatchObject([{ migration: "count-runs", code: "bad_title", table: "items", rowId: itemId(3) }]);
  });

  test("D5 gives up a migration that keeps resetting the store", async () => {
    await expect.poll(async () => (await store("fatal").attempt("all")).value).toHaveLength(5);
    expect((await store("fatal").record("migration:count-runs")).failure.error.message).toMatch(/was reset/);
    expect(await runsOf("fatal")).toEqual(Array(5).fill(undefined));
  });

  test("R1 a subscription recovers by itself from an index that is building, through hibernation", async () => {
    const watch = clientOf(2, "watched").watch(api.top, {});
    watch.subscribe(() => {});
    await expect.poll(() => watch.current().error).toMatchObject({ code: "index_building", retryable: true });
    await store("watched").control("step");
    await deployment.workerd.evict("watched");
    await store("watched").control("hold", false);
    await store("watched").control("step");
    await expect
      .poll(() => watch.current().data)
      .toMatchObject([
        { rank: LARGE_ROWS - 1, runs: 1 },
        { rank: LARGE_ROWS - 2, runs: 1 },
      ]);
  });

  test("builds and migrates a large store while writes go on, and resumes after a kill", async () => {
    const large = store("large");
    for (const path of ["top", "topInMutation", "search"]) {
      expect((await large.attempt(path, path === "search" ? { text: "n1" } : {})).error.code).toBe(
        "index_building",
      );
    }
    // On both sides of the point that the build has reached.
    for (const rank of [10, LARGE_ROWS - 10]) {
      await large.write("update", itemId(rank), { rank: -rank, title: `moved m${rank}` });
      await large.write("delete", itemId(rank + 1));
    }
    await large.write("insert", { id: `${itemId(4000)}-new`, title: "fresh", rank: 0.5 });
    await large.control("step");
    const { rowsDone } = await large.record("migration:count-runs");
    expect(rowsDone).toBeGreaterThan(0);
    expect(rowsDone).toBeLessThan(LARGE_ROWS / 2);
    expect((await large.attempt("top")).error.code).toBe("index_building");

    await large.control("hold", false);
    await deployment.workerd.restart();
    await large.call("read", { id: "wakes" });
    await expect.poll(async () => (await large.record("migration:count-runs")).finishedAtMs).toBeDefined();
    const rows = await large.call("all");
    expect(rows).toHaveLength(LARGE_ROWS - 1);
    expect(rows.filter(({ runs }) => runs !== 1)).toMatchObject([{ title: "fresh" }]);
    expect(await large.call("ordered")).toEqual(byRank(rows));
    expect(await large.call("search", { text: "moved" })).toHaveLength(2);
    for (const rank of [11, LARGE_ROWS - 10, LARGE_ROWS - 9]) {
      expect(await large.call("search", { text: `n${rank} item` })).not.toContain(itemId(rank));
    }
    expect(await large.call("search", { text: "n4321" })).toEqual([itemId(4321)]);
  });
});

describe("a rollback", () => {
  test("finds the rows of a table that had left the schema, and its own index", async () => {
    await deployment.deploy(1);
    const small = store("small");
    expect(await small.call("read", { table: "drafts", id: "d" })).toMatchObject({ text: "kept" });
    await small.write("update", itemId(0), { rank: 99, title: "zebra" });
    await small.write("delete", itemId(3));
    expect(await small.call("ordered")).toEqual([1, 2, 4, 0].map(itemId));
  });

  test("and the deploy after it lose no field, leave no index stale, and repeat no migration", async () => {
    await deployment.deploy(3);
    const small = store("small");
    expect(await small.call("top")).toMatchObject([
      { id: itemId(0), rank: 99, runs: 1 },
      { rank: 4, runs: 1 },
    ]);
    expect(await small.call("search", { text: "zebra" })).toEqual([itemId(0)]);
    expect(await small.call("search", { text: "n0" })).toEqual([]);
    expect(await small.call("search", { text: "n3" })).toEqual([]);
  });

  test("a failed migration goes on from its bad row after the next deploy", async () => {
    expect(await runsOf("bad")).toEqual([1, 1, 1, 1, 1]);
  });
});
