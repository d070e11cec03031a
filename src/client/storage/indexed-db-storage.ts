import { openDB, type IDBPDatabase, type IDBPObjectStore } from "idb";
import type { Json } from "../../values/value.ts";
import type { DevicePartition, DeviceStorage, PartitionEvents } from "./device-storage.ts";

const ENTRIES = "entries";

type Entries<Mode extends IDBTransactionMode> = IDBPObjectStore<unknown, ["entries"], "entries", Mode>;

// Every prefix in use is empty or ends in "/", and the character after it is ASCII.
const keysWith = (prefix: string): IDBKeyRange => IDBKeyRange.bound(prefix, `${prefix}\uffff`);

function openPartition(name: string, events: PartitionEvents): DevicePartition {
  let opening: Promise<IDBPDatabase> | undefined;
  let isClosed = false;
  const channel = new BroadcastChannel(name);
  channel.addEventListener("message", () => events.onSignOut());

  function letGo(): void {
    void opening?.then(
      (database) => database.close(),
      () => {},
    );
    opening = undefined;
  }

  function lose(): void {
    letGo();
    if (!isClosed) events.onReset();
  }

  async function transact<Mode extends IDBTransactionMode, T>(
    mode: Mode,
    work: (entries: Entries<Mode>) => Promise<T>,
    mayReopen = true,
  ): Promise<T> {
    const current = (opening ??= openDB(name, 1, {
      upgrade: (database) => void database.createObjectStore(ENTRIES),
      // Holding on would block whoever is deleting or upgrading the database.
      blocking: lose,
      terminated: lose,
    }));
    try {
      const transaction = (await current).transaction(ENTRIES, mode);
      const [result] = await Promise.all([work(transaction.store), transaction.done]);
      return result;
    } catch (error) {
      // A connection that the browser has closed fails in many ways, often before it says that it is closed.
      if (!mayReopen || (error as Error).name === "QuotaExceededError") throw error;
      if (opening === current) lose();
      return transact(mode, work, false);
    }
  }

  return {
    read: (prefix) =>
      transact("readonly", async (entries) => {
        const range = keysWith(prefix);
        const reading = Promise.all([entries.getAllKeys(range), entries.getAll(range)]);
        // Without this a transaction waits on its tab to end, and a frozen tab would block the others.
        entries.transaction.commit();
        const [keys, values] = await reading;
        return keys.map((key, index): [string, Json] => [key as string, values[index] as Json]);
      }),
    write: (changes, erasedPrefixes) =>
      transact("readwrite", async (entries) => {
        const requests: Promise<unknown>[] = [];
        try {
          for (const prefix of erasedPrefixes) requests.push(entries.delete(keysWith(prefix)));
          for (const [key, value] of changes) {
            requests.push(value === undefined ? entries.delete(key) : entries.put(value, key));
          }
          entries.transaction.commit();
        } catch (error) {
          requests.unshift(Promise.reject(error));
          entries.transaction.abort();
        }
        await Promise.all(requests);
      }),
    tryLock: (lockName) =>
      new Promise((resolve, reject) => {
        navigator.locks
          .request(`${name}:${lockName}`, { ifAvailable: true }, (lock) =>
            lock ? new Promise<void>((release) => resolve(release)) : resolve(undefined),
          )
          .catch(reject);
      }),
    announceSignOut: () => channel.postMessage("sign-out"),
    close() {
      isClosed = true;
      channel.close();
      letGo();
    },
  };
}

/** Storage in IndexedDB, one database a partition. It needs Web Locks, and so HTTPS or localhost. */
export function indexedDbStorage(): DeviceStorage {
  return { open: (partition, events) => openPartition(`tidewire:${partition}`, events) };
}
