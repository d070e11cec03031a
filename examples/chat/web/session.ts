import { createApi } from "tidewire";
import { createClient } from "tidewire/client";
import type { App } from "../backend/app.ts";
import * as messages from "../backend/messages.ts";
import { schema } from "../backend/schema.ts";

declare module "tidewire" {
  interface Register {
    app: App;
  }
}

export const api = createApi<App>();

// In the URL, so that two tabs can be two people.
const parameters = new URLSearchParams(location.search);
export const user = parameters.get("user") ?? "";
export const workspace = parameters.get("workspace") ?? "";

async function fetchDevToken() {
  const response = await fetch("/dev/sign-in", { method: "POST", body: JSON.stringify({ user, workspace }) });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

let token: string | undefined;

export function connect() {
  return createClient<App>({
    url: location.origin,
    store: workspace,
    schema,
    auth: {
      userId: user,
      token: async ({ refresh }) => (token = (!refresh && token) || (await fetchDevToken())),
    },
    // These also run here, so a message shows at once, online or not.
    optimistic: { messages },
  });
}
