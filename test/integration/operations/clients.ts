import { createApi } from "tidewire";
import { createClient } from "tidewire/client";
import { expect, onTestFinished } from "vitest";
import { schema, type appAt } from "./app.ts";

type App = ReturnType<typeof appAt>;

/** An app user's client, subscribed to all people until the test ends. */
export async function connect(url: string, store: string, userId = "ann") {
  const client = createClient<App>({ url, store, schema, auth: { userId, token: () => userId } });
  onTestFinished(() => client.dispose());
  const people = client.watch(createApi<App>().all);
  people.subscribe(() => {});
  await expect.poll(() => people.current().status).toBe("live");
  return { client, names: () => people.current().data?.map(({ name }) => name) };
}
