import { useEffect, useState } from "react";
import { createApi } from "tidewire";
import { StoreProvider, usePaginatedQuery, usePresence, useQuery } from "tidewire/react";
import type { app } from "../../integration/backend/app.ts";

const api = createApi<typeof app>();

function Events({ initialData }) {
  const { data = [], status } = useQuery(api.events.list, {}, { initialData });
  return (
    <p id="events">{`${status}: ${data.map(({ name, _createdAt }) => `${name} ${_createdAt.getUTCFullYear() > 2000}`).join()}`}</p>
  );
}

function Posts() {
  const [around, setAround] = useState<string>();
  const page = usePaginatedQuery(api.posts.list, { order: "asc" }, { pageSize: 3, around });
  const skipped = usePaginatedQuery(api.posts.list, "skip", { pageSize: 3 });
  return (
    <>
      <p id="posts">{page.data?.map(({ id }) => Number(id.slice(-3))).join() ?? page.status}</p>
      <p id="skipped">{skipped.status}</p>
      <button disabled={!page.hasBefore} onClick={() => void page.loadBefore()}>
        Earlier
      </button>
      <button disabled={!page.hasAfter} onClick={() => void page.loadAfter()}>
        Later
      </button>
      <button onClick={() => setAround("open-015")}>Jump</button>
    </>
  );
}

/** Its effect runs before its parent has joined the room. */
function Announce({ set }) {
  useEffect(() => set({ at: 7 }), [set]);
  return null;
}

function Room() {
  const [room, setRoom] = useState("first");
  const { others, set } = usePresence("cursor" as never, room);
  return (
    <>
      <Announce set={set} />
      <p id="others">{others.map(({ userId }) => userId).join()}</p>
      <button onClick={() => setRoom("second")}>Move</button>
    </>
  );
}

export function Page({ store, initialData }) {
  return (
    <StoreProvider store={store}>
      <Events initialData={initialData} />
      <Posts />
      <Room />
    </StoreProvider>
  );
}
