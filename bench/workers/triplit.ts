import { CloudflareDurableObjectKVStore } from "@triplit/db/storage/cf-durable-object";
import { upgradeWebSocket } from "@triplit/server/cloudflare";
import { createTriplitHonoServer } from "@triplit/server/hono";
import { DurableObject } from "cloudflare:workers";
import { TRIPLIT_JWT_SECRET } from "../contenders/triplit-secret.ts";

export { singleStoreWorker as default } from "./single-store.ts";

/** With neither a schema to validate against nor logging, which is Triplit at its fastest. */
export class Store extends DurableObject {
  readonly #server = createTriplitHonoServer(
    {
      storage: new CloudflareDurableObjectKVStore(this.ctx.storage),
      jwtSecret: TRIPLIT_JWT_SECRET,
      logHandler: { log() {}, startSpan() {}, endSpan() {}, recordMetric() {} },
    },
    upgradeWebSocket,
  );

  override async fetch(request: Request): Promise<Response> {
    return (await this.#server).fetch(request);
  }
}
