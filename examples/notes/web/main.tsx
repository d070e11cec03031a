import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { StoreProvider } from "tidewire/react";
import { color } from "../backend/schema.ts";
import { Column } from "./column.tsx";
import { RejectionNotice, SyncStatus } from "./status.tsx";
import { store } from "./store.ts";

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <StoreProvider store={store}>
      <header>
        <h1>Notes</h1>
        <p>Open a second window and watch it follow. Go offline and keep writing.</p>
        <SyncStatus />
      </header>
      <RejectionNotice />
      <main>
        {color.options.map((option) => (
          <Column key={option} color={option} />
        ))}
      </main>
    </StoreProvider>
  </StrictMode>,
);

// Browsers offer service workers only over HTTPS and on localhost.
if ("serviceWorker" in navigator) await navigator.serviceWorker.register("/service-worker.js");
