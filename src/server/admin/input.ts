import { fail } from "../../values/errors.ts";

/** Holds the largest arguments, or a batch of an import that ends in the largest row. */
const BODY_BYTES = 12 * 2 ** 20;

export function parseJson(text: string, subject: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return fail("invalid_argument", `${subject} is not JSON.`);
  }
}

export async function readBody(request: Request): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (request.body ?? []) as AsyncIterable<Uint8Array>) {
    if ((bytes += chunk.length) > BODY_BYTES)
      fail("limit_exceeded", `An admin request has at most ${BODY_BYTES} bytes. Send less at once.`);
    chunks.push(chunk);
  }
  return (await new Blob(chunks).text()).trim() || "{}";
}
