import { defineApp } from "tidewire";
import * as notes from "./notes.ts";
import { schema } from "./schema.ts";

export const app = defineApp({ schema, functions: { notes }, authorize: () => true });
export type App = typeof app;
