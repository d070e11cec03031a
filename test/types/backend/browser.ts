import { createApi } from "tidewire";
import { createClient } from "tidewire/client";
import { usePaginatedQuery, usePresence } from "tidewire/react";
import { schema, type app } from "./app.ts";

const api = createApi<typeof app>();
const store = createClient<typeof app>({ url: "", store: "", schema });

(await store.action.summarize({ channel: "a" })) satisfies { key: string; ranks: number[] };
// @ts-expect-error: the arguments are checked
await store.action.summarize({});
// @ts-expect-error: not an action
void store.action.list;

const pages = store.paginate(api.list, { channel: "a" }, { pageSize: 9 }, ([row], { hasAfter }) => {
  [row?.rank, hasAfter] satisfies [number | undefined, boolean];
  // @ts-expect-error: no such field
  void row?.title;
});
// @ts-expect-error: only the server decides
pages.hasAfter = true;
store.paginate(api.listOrNothing, {}, { pageSize: 9 }, ([row]) => row?.rank satisfies number | undefined);
// @ts-expect-error: a number has no pages
store.paginate(api.count, {}, { pageSize: 9 }, () => {});
// @ts-expect-error: the arguments are checked
store.paginate(api.list, {}, { pageSize: 9 }, () => {});

const seat = store.presence("cursor", "doc", ([other]) => other?.state.x satisfies number | undefined);
// @ts-expect-error: x is a number
seat.set({ x: "1" });
// @ts-expect-error: no such kind
store.presence("typing", "doc", () => {});

export function useEverything(channel?: string) {
  const page = usePaginatedQuery(api.list, channel ? { channel } : "skip", { pageSize: 9 });
  if (page.status === "live") page.data[0]?.text satisfies string | undefined;
  // @ts-expect-error: there may be no rows yet
  void page.data.length;
  const { others, set } = usePresence("cursor", "doc");
  set({ x: others[0]?.state.x ?? 0 });
  // @ts-expect-error: x is required
  set({});
}
