import type { DevicePartition, DeviceStorage } from "tidewire/client";

// What every `DeviceStorage` must do. It has no test framework in it, so that it also runs in a page.

type Open = (name?: string, onSignOut?: () => void) => DevicePartition;

const put = (partition: DevicePartition, entries: object, erasedPrefixes: string[] = []) =>
  partition.write(new Map(Object.entries(entries)), erasedPrefixes);

const get = async (partition: DevicePartition, prefix = "") =>
  Object.fromEntries(await partition.read(prefix));

const VALUES = { a: null, b: [0, "", { "\0𝙕": false }], c: { $bytes: "AA==" } };

export const storageContract: Record<string, { run: (open: Open) => Promise<unknown>; expected: unknown }> = {
  "values come back the same, after reopening too": {
    async run(open) {
      const first = open();
      await put(first, VALUES);
      first.close();
      return get(open());
    },
    expected: VALUES,
  },
  "a prefix selects its keys, whatever follows it": {
    async run(open) {
      const partition = open();
      await put(partition, { a: 1, "a/": 2, "a/x\uffff": 3, "a/x𝙕": 4, a0: 5, "b/a/": 6 });
      return get(partition, "a/");
    },
    expected: { "a/": 2, "a/x\uffff": 3, "a/x𝙕": 4 },
  },
  "a write erases prefixes first, then stores and deletes": {
    async run(open) {
      const partition = open();
      await put(partition, { "a/1": 1, "a/2": 2, "b/1": 3, "b/2": 4 });
      await put(partition, { "a/2": 5, "b/1": undefined, absent: undefined }, ["a/"]);
      const after = await get(partition);
      await put(partition, {}, [""]);
      return [after, await get(partition)];
    },
    expected: [{ "a/2": 5, "b/2": 4 }, {}],
  },
  "calls take effect in order, and closing lets them finish": {
    async run(open) {
      const partition = open();
      const calls = [put(partition, { a: 1 }), get(partition), put(partition, { a: 2 })];
      partition.close();
      const [, between] = await Promise.all(calls);
      return [between, await get(open())];
    },
    expected: [{ a: 1 }, { a: 2 }],
  },
  "partitions share neither entries nor locks": {
    async run(open) {
      const [mine, other] = [open(), open("other")];
      await put(mine, { a: 1 });
      await mine.tryLock("x");
      return [await get(other), typeof (await other.tryLock("x"))];
    },
    expected: [{}, "function"],
  },
  "a lock has one holder until it is released": {
    async run(open) {
      const [first, second] = [open(), open()];
      const release = await first.tryLock("x");
      const whileHeld = [await second.tryLock("x"), await first.tryLock("x"), await second.tryLock("y")];
      release!();
      await get(second);
      return [...whileHeld, await second.tryLock("x")].map(Boolean);
    },
    expected: [false, false, true, true],
  },
  "a sign-out reaches the partition's other open clients alone": {
    async run(open) {
      const heard: string[] = [];
      const sender = open("main", () => heard.push("sender"));
      open("other", () => heard.push("other partition"));
      open("main", () => heard.push("closed")).close();
      await new Promise<void>((resolve) => {
        open("main", () => resolve(void heard.push("open")));
        sender.announceSignOut();
      });
      return heard;
    },
    expected: ["open"],
  },
};

export function runStorageCase(storage: DeviceStorage, title: string) {
  return storageContract[title]!.run((name = "main", onSignOut = () => {}) =>
    storage.open(`${title}/${name}`, { onSignOut, onReset() {} }),
  );
}
