import { InvalidArgumentError, type Command } from "commander";
import { createClient } from "../../client/create-client.ts";
import { memoryStorage } from "../../client/storage/memory-storage.ts";
import type { AdminPrincipal } from "../../protocol/admin.ts";
import { offerSubprotocols } from "../../protocol/handshake.ts";
import { pathTree, type FunctionRef } from "../../schema/api.ts";
import { decode, encode } from "../../values/codec.ts";
import { messageOf, TidewireError } from "../../values/errors.ts";
import { DEFAULT_LIMITS } from "../../values/limits.ts";
import { isJsonObject, type Json, type JsonObject } from "../../values/value.ts";
import { encodeError } from "../../values/wire-error.ts";
import { contextOf, type Context } from "../context.ts";
import { CliError } from "../failure.ts";
import { printJson, tell } from "../output.ts";

interface CallerOptions {
  as?: string;
  claims?: JsonObject;
}

function parseJson(text: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch (error) {
    throw new InvalidArgumentError(`Write JSON, quoted for your shell: ${messageOf(error)}`);
  }
}

function principalOf({ as: id, claims }: CallerOptions): AdminPrincipal | null {
  if (claims !== undefined && (!id || !isJsonObject(claims)))
    throw new CliError("usage", "--claims takes a JSON object, and needs --as.");
  return id === undefined ? null : { id, claims: claims ?? {} };
}

/** For a person, dates are in the ISO form, which arguments also take. */
function reportValue(context: Context, value: Json): void {
  const readable = (key: string, node: unknown): unknown =>
    key === "$date" && typeof node === "number" ? new Date(node).toISOString() : node;
  context.report({ value }, JSON.stringify(value, readable, 2));
}

/** Ends only by failing, or with the process. */
async function watch(
  context: Context,
  storeId: string,
  path: string,
  args: Json,
  options: CallerOptions,
): Promise<never> {
  const { admin } = context;
  const principal = principalOf(options);
  // A refused socket does not say why, so a wrong token, store or path is found by a request first.
  const functions = await admin.call<{ path: string; kind: string }[]>(storeId, "functions");
  if (!functions.some((each) => each.path === path && each.kind === "query"))
    throw new CliError("unknown_function", `There is no query "${path}". Only a query can be watched.`);
  const query = new URLSearchParams({ principal: JSON.stringify(principal) }).toString();
  const client = createClient({
    url: admin.url,
    store: storeId,
    schema: { tables: {}, strict: false },
    storage: memoryStorage(),
    // The client's own options cannot hold a token without a user.
    WebSocket: class extends WebSocket {
      constructor(url: string) {
        super(`${url}?${query}`, offerSubprotocols(admin.token));
      }
    },
    ...(principal && { auth: { userId: principal.id } }),
  });
  return new Promise<never>((_resolve, reject) => {
    const watched = client.watch(
      pathTree(undefined, path) as FunctionRef<"query", unknown, unknown>,
      decode(args),
    );
    let shown: string | undefined;
    watched.subscribe(() => {
      const { status, data, error } = watched.current();
      if (error?.code === "invalid_argument") return reject(error);
      if (status !== "live" && !error) return;
      const limits = { ...DEFAULT_LIMITS, containerItems: Infinity };
      const outcome = error ? { error: encodeError(error) } : { value: encode(data, "result", { limits }) };
      if (shown === (shown = JSON.stringify(outcome))) return;
      if (outcome.value !== undefined) reportValue(context, outcome.value);
      else if (context.isJson) printJson(outcome);
      else tell(`The query failed, and is still watched: ${error?.message} (${error?.code})`);
    });
    client.subscribeToConnectionStatus((status) => {
      if (status !== "disconnected" || client.isEnded()) return;
      tell("Disconnected. Trying again.");
      admin.call(storeId, "functions").catch((error: TidewireError) => {
        if (error.code === "token_refused" || error.code === "admin_off") reject(error);
      });
    });
    client.onKicked((reason) => reject(new TidewireError("client_ended", reason)));
    client.onAuthFailed((reason) => reject(new TidewireError("client_ended", reason)));
  }).finally(() => client.dispose());
}

function functionCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument("<store>")
    .argument("<function>", "its path, such as notes.list")
    .argument("[args]", "JSON", parseJson, {})
    .option("--as <principal>", "the id of the principal; otherwise there is none")
    .option("--claims <json>", "that principal's claims", parseJson);
}

export function addFunctionCommands(program: Command): void {
  functionCommand(program, "run", "run a query, mutation or action, internal ones too")
    .option("--idempotency-key <key>", "makes a repeated mutation take effect once")
    .action(
      async (
        storeId: string,
        path: string,
        args: Json,
        options: CallerOptions & { idempotencyKey?: string },
      ) => {
        const context = contextOf(program);
        const input = { path, args, principal: principalOf(options), idempotencyKey: options.idempotencyKey };
        reportValue(context, await context.admin.call<Json>(storeId, "run", input));
      },
    );
  functionCommand(program, "watch", "print a query's result each time that it changes").action(
    (storeId: string, path: string, args: Json, options: CallerOptions) =>
      watch(contextOf(program), storeId, path, args, options),
  );
}
