// FOR DEVELOPMENT ONLY: this signs a token for any name, with no password. A real app takes its tokens
// from an identity provider, and gives jwt() that provider's jwksUrl.
import { SignJWT } from "jose";
import type { Register } from "tidewire";
import { getStore } from "tidewire/server";
import * as z from "zod";
import { app, TOKEN_PARTIES } from "./app.ts";
import { createGeneral } from "./channels.ts";
import { name } from "./schema.ts";

const form = z.object({ user: name, workspace: name });

export async function devSignIn(request: Request, env: Register["env"]) {
  if (!["127.0.0.1", "localhost"].includes(new URL(request.url).hostname))
    return new Response("The development sign-in works only on this machine.", { status: 403 });
  const { data, error } = form.safeParse(await request.json().catch(() => null));
  if (error) return new Response(z.prettifyError(error), { status: 400 });
  await getStore(app, env, data.workspace).mutation(createGeneral);
  const token = await new SignJWT({ workspace: data.workspace })
    .setProtectedHeader({ alg: "HS256" })
    .setSubject(data.user)
    .setIssuer(TOKEN_PARTIES.issuer)
    .setAudience(TOKEN_PARTIES.audience)
    .setExpirationTime("1h")
    .sign(new TextEncoder().encode(env.JWT_SECRET));
  return new Response(token);
}
