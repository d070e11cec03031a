import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { utf8 } from "../../values/text.ts";

/**
 * The query string of a file's URL. Each file has a secret of its own, which its store makes and its object
 * carries. So a download is checked without waking the store, and a made-up URL never creates one.
 */
export function signedQuery(secret: string, expiresAtMs: number): string {
  const signature = bytesToHex(hmac(sha256, utf8(secret), utf8(String(expiresAtMs))));
  return new URLSearchParams({ expires: String(expiresAtMs), signature }).toString();
}

export function isSignedBy(secret: string, query: URLSearchParams): boolean {
  const expected = utf8(signedQuery(secret, Number(query.get("expires"))));
  const given = utf8(`expires=${query.get("expires")}&signature=${query.get("signature")}`);
  return given.length === expected.length && crypto.subtle.timingSafeEqual(given, expected);
}

/** Moves in steps of half a lifetime, so that a file keeps one URL for a while and browsers can cache it. */
export function expiryMs(nowMs: number, lifetimeMs: number): number {
  return nowMs - (nowMs % Math.floor(lifetimeMs / 2)) + lifetimeMs;
}
