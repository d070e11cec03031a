import { defineApp } from "tidewire";
import { schema } from "./schema.ts";
import * as todos from "./todos.ts";

export const app = defineApp({
  schema,
  functions: { todos },
  // Anyone who can reach the Worker can read and change every store. Narrow this before you deploy.
  authorize: () => true,
});

export type App = typeof app;
