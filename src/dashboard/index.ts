import { html, scriptHash, styleHash } from "./page.generated.ts";

const DASHBOARD_PATH = "/tidewire/dashboard";

const CONTENT_POLICY = [
  "default-src 'none'",
  `script-src '${scriptHash}'`,
  `style-src '${styleHash}'`,
  "img-src data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The browser then refuses to turn any string into markup or code.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const PAGE_HEADERS = {
  "Content-Type": "text/html; charset=utf-8",
  "Content-Security-Policy": CONTENT_POLICY,
  // The app shares this origin, and its pages must not reach into a window that holds the token.
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cache-Control": "no-store",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
  "X-Robots-Tag": "noindex",
};

/** Serves the dashboard at `/tidewire/dashboard`, and gives `null` for any other request. */
export function routeDashboardRequest(request: Request): Response | null {
  if (new URL(request.url).pathname.replace(/\/$/, "") !== DASHBOARD_PATH) return null;
  if (request.method === "GET" || request.method === "HEAD")
    return new Response(html, { headers: PAGE_HEADERS });
  return new Response("The dashboard is a page. Use GET.", { status: 405, headers: { Allow: "GET, HEAD" } });
}

/** A Worker that also serves the dashboard: `export default withDashboard(createWorker(app))`. */
export function withDashboard<
  Worker extends { fetch(request: Request, ...rest: never[]): Response | Promise<Response> },
>(worker: Worker): Worker {
  return {
    ...worker,
    fetch: async (request: Request, ...rest: never[]) =>
      routeDashboardRequest(request) ?? worker.fetch(request, ...rest),
  };
}
