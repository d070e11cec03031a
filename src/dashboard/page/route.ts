import { useEffect, useState } from "preact/hooks";

/** What the page shows, kept in the URL's fragment so that links and the back button work. */
export interface Route {
  storeId: string;
  tab: string;
}

function readRoute(): Route {
  const parts = new URLSearchParams(location.hash.slice(1));
  return { storeId: parts.get("store") ?? "", tab: parts.get("tab") ?? "" };
}

export function linkTo({ storeId, tab }: Route): string {
  return `#${new URLSearchParams({ store: storeId, ...(tab !== "" && { tab }) }).toString()}`;
}

export function useRoute(): Route {
  const [route, setRoute] = useState(readRoute);
  useEffect(() => {
    const follow = (): void => setRoute(readRoute());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
