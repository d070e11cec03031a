import type { Value } from "../values/value.ts";

/** Augment this once to declare the types that have no other source: `env`, `claims` and `app`. */
export interface Register {}

/** The Worker's bindings, as declared in `Register`. */
export type RegisteredEnv = Register extends { env: infer Env } ? Env : Record<string, unknown>;

/** A principal's claims, as declared in `Register`. */
export type RegisteredClaims = Register extends { claims: infer Claims }
  ? Claims
  : { readonly [claim: string]: Value | undefined };

/** Who is calling, as `authenticate` established it. */
export interface Principal {
  readonly id: string;
  readonly claims: RegisteredClaims;
}
