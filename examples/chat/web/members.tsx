import { useQuery, useStore } from "tidewire/react";
import type { Channel } from "../backend/schema.ts";
import { NameInput } from "./parts.tsx";
import { api, user as me } from "./session.ts";

export function Members({ channel: { id: channelId, owner } }: { channel: Channel }) {
  const store = useStore();
  const { data: members = [] } = useQuery(api.channels.members, { channelId });
  const setMember = (user: string, isMember: boolean) =>
    void store.mutate.channels.setMember({ channelId, user, isMember });
  return (
    <form className="members" action={(form) => setMember(form.get("user") as string, true)}>
      {members.map(({ user }) => (
        <span key={user} className="chip">
          {user}
          {me === owner && user !== owner && (
            <button type="button" aria-label={`Remove ${user}`} onClick={() => setMember(user, false)}>
              ×
            </button>
          )}
        </span>
      ))}
      {me === owner && <NameInput name="user" placeholder="Add someone" aria-label="Add someone" />}
    </form>
  );
}
