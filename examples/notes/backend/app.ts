import { defineApp } from "tidewire";
import * as notes from "./notes.ts";
import { schema } from "./schema.ts";

// Anyone who can reach this Worker can read and change every board.
export const app = defineApp({ schema, functions: { notes }, authorize: () => true });
export type App = typeof app;
