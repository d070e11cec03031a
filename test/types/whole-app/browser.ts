import { createApi } from "tidewire";
import { createClient } from "tidewire/client";
import { useQuery } from "tidewire/react";
import type { App } from "./app.ts";
import * as notes from "./notes.ts";
import { schema } from "./schema.ts";

const api = createApi<App>();
const store = createClient<App>({ url: location.origin, store: "team-1", schema, optimistic: { notes } });
// oxlint-disable-next-line react-hooks/rules-of-hooks
const { data } = useQuery(api.notes.list, { color: "amber" });
await store.mutate.notes.add({ color: "amber", title: "Buy milk" });

export const updatedAt: Date | undefined = data?.[0]?.updatedAt;
// @ts-expect-error: no such field
void data?.[0]?.body;
