import { createMergeableStore } from "tinybase";
import { createDurableObjectSqlStoragePersister } from "tinybase/persisters/persister-durable-object-sql-storage";
import { WsServerDurableObject } from "tinybase/synchronizers/synchronizer-ws-server-durable-object";

export { singleStoreWorker as default } from "./single-store.ts";

export class Store extends WsServerDurableObject {
  override createPersister(): unknown {
    // The default mode rewrites the whole store on every save.
    return createDurableObjectSqlStoragePersister(createMergeableStore(), this.ctx.storage.sql, {
      mode: "fragmented",
    });
  }
}
