import { useEffect, useState } from "react";
import { useConnectionStatus, usePendingCount } from "tidewire/react";
import { store } from "./store.ts";

const LABELS = { connecting: "Connecting", connected: "Live", disconnected: "Offline" };

export function SyncStatus() {
  const current = useConnectionStatus();
  // Each retry is "connecting" for a moment, which would make the label blink.
  const [status, setStatus] = useState(current);
  if (current !== status && current !== "connecting") setStatus(current);
  const pendingCount = usePendingCount();
  return (
    <output className={status}>
      {LABELS[status]}
      {pendingCount > 0 && ` · ${pendingCount} pending`}
    </output>
  );
}

/** The server has the last word: it refuses, for one, an edit to a note that someone has since deleted. */
export function RejectionNotice() {
  const [message, setMessage] = useState<string | null>(null);
  useEffect(
    () =>
      store.onFailedMutation(({ error, identity }) => {
        setMessage(error.code === "not_found" ? "someone else had deleted that note." : error.message);
        void store.dismissFailedMutation(identity);
      }),
    [],
  );
  if (message === null) return null;
  return (
    <p role="alert">
      A change was undone: {message} <button onClick={() => setMessage(null)}>Dismiss</button>
    </p>
  );
}
