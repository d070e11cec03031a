// The little that the rivals' Workers use, declared here so that type checks need no install.

declare module "tinybase" {
  export function createMergeableStore(): unknown;
}

declare module "tinybase/persisters/persister-durable-object-sql-storage" {
  export function createDurableObjectSqlStoragePersister(
    store: unknown,
    sql: SqlStorage,
    config: { mode: "fragmented" },
  ): unknown;
}

declare module "tinybase/synchronizers/synchronizer-ws-server-durable-object" {
  import { DurableObject } from "cloudflare:workers";

  export class WsServerDurableObject extends DurableObject {
    createPersister(): unknown;
  }
}

declare module "@triplit/db/storage/cf-durable-object" {
  export const CloudflareDurableObjectKVStore: new (storage: DurableObjectStorage) => object;
}

declare module "@triplit/server/cloudflare" {
  export const upgradeWebSocket: unknown;
}

declare module "@triplit/server/hono" {
  export function createTriplitHonoServer(
    options: { storage: object; jwtSecret: string; logHandler: object },
    upgradeWebSocket: unknown,
  ): Promise<{ fetch(request: Request): Promise<Response> }>;
}
