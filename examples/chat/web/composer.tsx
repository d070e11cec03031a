import { useActionState, useRef, useState, startTransition } from "react";
import { uploadFile } from "tidewire/client";
import { usePresence, useStore } from "tidewire/react";
import { IMAGE_TYPES, MAX_TEXT_LENGTH, type Channel, type Message } from "../backend/schema.ts";
import { Attachment } from "./message-item.tsx";
import { user } from "./session.ts";

const TYPING_LINGERS_MS = 3000;

type Upload = { image?: Message["image"]; problem?: string };

export function Composer({ channel, onSend }: { channel: Channel; onSend: () => void }) {
  const store = useStore();
  const [text, setText] = useState("");
  const { typists, setTyping } = useTyping(channel.id);
  const [{ image, problem }, upload, isUploading] = useActionState<Upload, File | undefined>(
    async (_, file) => {
      try {
        if (!file) return {};
        const bitmap = await createImageBitmap(file).catch(() => null);
        if (!bitmap)
          return { problem: `${file.name} is not an image. Attach a PNG, JPEG, GIF or WebP file.` };
        const { id } = await uploadFile(store, file);
        return { image: { id, width: bitmap.width, height: bitmap.height } };
      } catch (error) {
        return { problem: (error as Error).message };
      }
    },
    {},
  );
  const choose = (file?: File) => startTransition(() => upload(file));

  return (
    <form
      className="composer"
      onSubmit={(event) => {
        event.preventDefault();
        void store.mutate.messages.send({ channelId: channel.id, text: text.trim(), image }).then(onSend);
        setText("");
        setTyping(false);
        choose(undefined);
      }}
    >
      {image && (
        <div className="preview">
          <Attachment image={image} />
          <button type="button" aria-label="Remove the image" onClick={() => choose(undefined)}>
            ×
          </button>
        </div>
      )}
      <div className="field">
        <label title="Attach an image">
          +
          <input
            type="file"
            aria-label="Attach an image"
            accept={IMAGE_TYPES.join()}
            value=""
            onChange={(event) => choose(event.target.files?.[0])}
          />
        </label>
        <input
          autoFocus
          placeholder={`Message #${channel.name}`}
          aria-label="Message"
          maxLength={MAX_TEXT_LENGTH}
          value={text}
          onChange={(event) => {
            setText(event.target.value);
            setTyping(event.target.value !== "");
          }}
        />
        <button className="primary" disabled={isUploading || !(text.trim() || image)}>
          Send
        </button>
      </div>
      <small role="status" className={problem && "problem"}>
        {problem ?? (isUploading ? "Uploading…" : typists)}
      </small>
    </form>
  );
}

function useTyping(channelId: string) {
  const { others, set } = usePresence("typing", channelId);
  const timer = useRef<number>(undefined);
  const names = [...new Set(others.map(({ userId }) => userId))].filter((name) => name !== user);
  function setTyping(isTyping: boolean) {
    set(isTyping || null);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => set(null), TYPING_LINGERS_MS);
  }
  const typists = names.length > 0 && `${names.join(", ")} ${names.length > 1 ? "are" : "is"} typing…`;
  return { typists, setTyping };
}
