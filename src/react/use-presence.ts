import { useCallback, useEffect, useRef, useState } from "react";
import type { PresenceInput, PresenceKinds, PresenceOutput } from "../client/client-types.ts";
import type { PresenceControl, PresenceMember } from "../client/rooms.ts";
import type { TidewireError } from "../values/errors.ts";
import { useOptionalStore, type RegisteredApp } from "./context.ts";

/** What `usePresence` returns. */
export interface PresenceState<Input, Output> {
  others: PresenceMember<Output>[];
  /** Shares this client's state; `null` withdraws it. */
  set: (state: Input | null) => void;
  error: TidewireError | undefined;
}

const EMPTY_ROOM: Omit<PresenceState<never, never>, "set"> = { others: [], error: undefined };

/** Stays in a presence room while the component is mounted. */
export function usePresence<Kind extends keyof PresenceKinds<RegisteredApp>>(
  kind: Kind,
  room: string,
): PresenceState<PresenceInput<RegisteredApp, Kind>, PresenceOutput<RegisteredApp, Kind>> {
  const store = useOptionalStore();
  const [state, setState] = useState(EMPTY_ROOM);
  const control = useRef<PresenceControl<never>>(undefined);
  useEffect(() => {
    const leave = store?.presence(
      kind,
      room,
      (others) => setState({ others: others as never[], error: undefined }),
      {
        onError: (error) => setState((previous) => ({ ...previous, error })),
      },
    );
    control.current = leave;
    return () => {
      leave?.();
      setState(EMPTY_ROOM);
    };
  }, [store, kind, room]);
  const set = useCallback((next: unknown) => control.current?.set(next as never), []);
  return { ...state, set };
}
