import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { StoreProvider } from "tidewire/react";
import { name } from "../backend/schema.ts";
import { connect, user, workspace } from "./session.ts";
import { SignIn } from "./sign-in.tsx";
import { Workspace } from "./workspace.tsx";

const isSignedIn = name.safeParse(user).success && name.safeParse(workspace).success;

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    {isSignedIn ? (
      <StoreProvider store={connect()}>
        <Workspace />
      </StoreProvider>
    ) : (
      <SignIn />
    )}
  </StrictMode>,
);
