import { memoryStorage } from "tidewire/client";
import { expect, test } from "vitest";
import { runStorageCase, storageContract } from "../support/storage-contract.ts";

test.each(Object.keys(storageContract))("memory storage: %s", async (title) => {
  expect(await runStorageCase(memoryStorage(), title)).toEqual(storageContract[title]!.expected);
});
