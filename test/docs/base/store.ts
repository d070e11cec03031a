import { createApi } from "tidewire";
import { createClient } from "tidewire/client";
import type { App } from "./app.ts";
import * as notes from "./notes.ts";
import { schema } from "./schema.ts";

export const api = createApi<App>();
export const store = createClient<App>({
  url: location.origin,
  store: "team-1",
  schema,
  optimistic: { notes },
});
