import { render, type VNode } from "preact";
import { useState } from "preact/hooks";
import type { AdminApi } from "./admin-api.ts";
import { useRoute } from "./route.ts";
import { SignIn } from "./sign-in.tsx";
import { StoreList } from "./store-list.tsx";
import { StoreView } from "./store-view.tsx";

function Dashboard(): VNode {
  // The token lives only here. The app's own pages could read any storage of this origin.
  const [api, setApi] = useState<AdminApi>();
  const route = useRoute();
  if (!api) return <SignIn onSignedIn={setApi} />;
  return (
    <div class="shell">
      <StoreList api={api} route={route} onSignOut={() => setApi(undefined)} />
      {route.storeId === "" ? (
        <main class="centered muted">Choose a store.</main>
      ) : (
        <StoreView key={route.storeId} api={api} route={route} />
      )}
    </div>
  );
}

render(<Dashboard />, document.getElementById("root")!);
