import { memo } from "react";
import { useFileUrl, useIsPending, useStore } from "tidewire/react";
import type { Message } from "../backend/schema.ts";
import { Avatar, dateTime } from "./parts.tsx";
import { user } from "./session.ts";

const REMINDER_DELAYS_MS = { "5 seconds": 5000, "1 hour": 3_600_000 };

export const MessageItem = memo(({ message, isFound }: { message: Message; isFound: boolean }) => {
  const { id, author, text, image, sentAt } = message;
  const store = useStore();
  const isPending = useIsPending("messages", id);
  return (
    <li id={id} aria-current={isFound} aria-busy={isPending}>
      <Avatar user={author} />
      <div>
        <b>{author}</b> <time>{isPending ? "Sending…" : dateTime.format(sentAt)}</time>
        <p>{text}</p>
        {image && <Attachment image={image} />}
      </div>
      <span className="actions">
        {Object.entries(REMINDER_DELAYS_MS).map(([label, delayMs]) => (
          <button key={label} onClick={() => void store.mutate.reminders.set({ messageId: id, delayMs })}>
            Remind in {label}
          </button>
        ))}
        {author === user && <button onClick={() => void store.mutate.messages.remove({ id })}>Delete</button>}
      </span>
    </li>
  );
});

export function Attachment({ image }: { image: NonNullable<Message["image"]> }) {
  const { url } = useFileUrl(image.id);
  const scale = Math.min(1, 360 / image.width, 220 / image.height);
  const size = { width: image.width * scale, aspectRatio: image.width / image.height };
  return (
    <a className="attachment" href={url} target="_blank" style={size}>
      {url && <img src={url} alt="Attachment" />}
    </a>
  );
}
