import { createApi } from "tidewire";
import { createClient } from "tidewire/client";
import type { App } from "../backend/app.ts";
import * as notes from "../backend/notes.ts";
import { schema } from "../backend/schema.ts";

declare module "tidewire" {
  interface Register {
    app: App;
  }
}

export const api = createApi<App>();

export const store = createClient<App>({
  url: location.origin,
  store: new URLSearchParams(location.search).get("board") || "welcome",
  schema,
  // The server's own mutations also run here, so a change shows at once, online or not.
  optimistic: { notes },
});
