import { defineApp } from "tidewire";
import { expect } from "vitest";
import { start } from "../backend/setup.ts";

/** A test app that is open to all, and ends with the test. */
export const open = (schema, functions = {}, more = {}): any =>
  start(defineApp({ schema, functions, authorize: () => true, ...more }));

export const refusal = (code, text = "") => ({ code, message: expect.stringContaining(text) });

export const outcomeOf = async (mutating) => (await mutating).confirmed;

/** A row without its id and the other fields that Tidewire adds. */
export const fieldsOf = ({ id: _id, _revision, _commitSequence, _createdAt, _updatedAt, ...fields }) =>
  fields;
