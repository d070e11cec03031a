import { fail } from "../../values/errors.ts";
import { bucketOf, objectKey } from "./bucket.ts";
import { isSignedBy } from "./signature.ts";

/** A stored copy would outlive access, and a transformed one would not match its length and ranges. */
const CACHE_CONTROL = "private, no-store, no-transform";
/** Types that a browser shows in a tab without running anything. */
const INERT_TYPE = /^(image\/(png|jpeg|gif|webp|avif)|text\/plain)$/;
/** Types that need their name to work in an element. Any other could be loaded as a script or a style. */
const EMBEDDABLE_TYPE = /^(image\/|audio\/|video\/|font\/|application\/pdf$|text\/(plain|vtt)$)/;

/** A file is a stranger's bytes on the app's own origin, so each of these alone keeps it from running. */
function containmentHeaders(type: string): Record<string, string> {
  // Without one, a browser takes text for a legacy encoding.
  const charset = type.startsWith("text/") ? "; charset=utf-8" : "";
  return {
    "Content-Type": EMBEDDABLE_TYPE.test(type) ? type + charset : "application/octet-stream",
    "Content-Disposition": INERT_TYPE.test(type) ? "inline" : "attachment",
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
  };
}

/** One range of bytes. HTTP lets a server ignore any other kind, and send the whole file. */
function parseRange(header: string | null, size: number): { offset: number; length: number } | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(header ?? "") ?? [];
  if ((!first && !last) || (first && last && Number(last) < Number(first))) return undefined;
  const offset = first ? Number(first) : Math.max(0, size - Number(last));
  const end = first && last ? Math.min(size, Number(last) + 1) : size;
  return { offset, length: end - offset };
}

function gone(): never {
  fail("not_found", "There is no such file, or the URL's signature is wrong. Ask for a new URL.");
}

/** `GET /stores/:storeId/files/:fileId?expires=…&viewer=…&signature=…`. `checkAccess` throws to refuse. */
export async function download(
  request: Request,
  env: object,
  storeId: string,
  id: string,
  checkAccess: (viewerId: string) => Promise<void>,
): Promise<Response> {
  const query = new URL(request.url).searchParams;
  if (!(Number(query.get("expires")) > Date.now()))
    fail("forbidden", "The file's URL has expired or is not signed. Ask for a new one.");
  const bucket = bucketOf(env);
  const key = objectKey(storeId, id);
  const head = await bucket.head(key);
  const secret = head?.customMetadata?.secret;
  if (!head || !secret || !isSignedBy(secret, query)) gone();
  await checkAccess(query.get("viewer")!);

  const { size, httpEtag } = head;
  const headers = new Headers({
    ...containmentHeaders(head.httpMetadata?.contentType ?? ""),
    "Accept-Ranges": "bytes",
    "Access-Control-Expose-Headers": "Accept-Ranges, Content-Range, ETag",
    "Cache-Control": CACHE_CONTROL,
    ETag: httpEtag,
  });
  if (request.headers.get("If-None-Match")?.includes(httpEtag))
    return new Response(null, { status: 304, headers });
  const isSameFile = (request.headers.get("If-Range") ?? httpEtag) === httpEtag;
  const range = isSameFile ? parseRange(request.headers.get("Range"), size) : undefined;
  if (range && !(range.length > 0)) {
    const refusal = { "Cache-Control": CACHE_CONTROL, "Content-Range": `bytes */${size}` };
    return new Response(null, { status: 416, headers: refusal });
  }
  if (range) headers.set("Content-Range", `bytes ${range.offset}-${range.offset + range.length - 1}/${size}`);
  headers.set("Content-Length", String(range?.length ?? size));
  const body = request.method === "HEAD" ? null : ((await bucket.get(key, { range })) ?? gone()).body;
  return new Response(body, { status: range ? 206 : 200, headers });
}
