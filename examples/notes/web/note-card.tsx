import { useState, type KeyboardEvent } from "react";
import { useIsPending } from "tidewire/react";
import { color, MAX_TITLE_LENGTH, type Note } from "../backend/schema.ts";
import { store } from "./store.ts";

export function NoteCard({ note }: { note: Note }) {
  const { id } = note;
  const isPending = useIsPending("notes", id);
  // Held apart from the row, so that someone else's edit does not overwrite what is being typed.
  const [draft, setDraft] = useState<string | null>(null);

  async function save() {
    const title = draft?.trim();
    if (title && title !== note.title) await store.mutate.notes.edit({ id, title });
    setDraft(null);
  }

  function handleKey(event: KeyboardEvent<HTMLTextAreaElement>) {
    if (event.nativeEvent.isComposing) return;
    if (event.key === "Escape") setDraft(null);
    if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      event.currentTarget.blur();
    }
  }

  return (
    <li className={isPending ? "pending" : undefined}>
      <textarea
        aria-label="Note"
        maxLength={MAX_TITLE_LENGTH}
        value={draft ?? note.title}
        onChange={(event) => setDraft(event.target.value)}
        onKeyDown={handleKey}
        onBlur={() => void save()}
      />
      <footer>
        {color.options.map((option) => (
          <button
            key={option}
            className={`swatch ${option}`}
            aria-label={`Move to ${option}`}
            disabled={option === note.color}
            onClick={() => void store.mutate.notes.recolor({ id, color: option })}
          />
        ))}
        {isPending && <small>Pending</small>}
        <button className="delete" aria-label="Delete" onClick={() => void store.mutate.notes.remove({ id })}>
          ×
        </button>
      </footer>
    </li>
  );
}
