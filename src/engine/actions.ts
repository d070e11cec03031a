import { Reader } from "../db/reader.ts";
import { checkAuth, encodeReturn } from "../db/run-mutation.ts";
import { TableHandle } from "../db/table-handle.ts";
import type { Result } from "../protocol/messages.ts";
import { orNoArguments, parseArguments } from "../schema/arguments.ts";
import type { FunctionDefinition } from "../schema/function-types.ts";
import { decode, encode } from "../values/codec.ts";
import { TidewireError } from "../values/errors.ts";
import type { Value } from "../values/value.ts";
import { decodeError } from "../values/wire-error.ts";
import { createScheduler } from "./background/scheduler.ts";
import type { Calls } from "./calls.ts";
import type { Core } from "./core.ts";
import { rowsBilledTo } from "./trace/observer.ts";
import type { Committer } from "./writes/committer.ts";
import type { Call } from "./writes/mutate.ts";

export function valueOrThrow(result: Result): Value {
  if ("error" in result) throw decodeError(result.error);
  return decode(result.value);
}

/** A bounded pool of running actions. They run outside the work queue, so a slow one blocks nobody. */
export class Actions {
  readonly #core: Core;
  readonly #calls: Calls;
  readonly #committer: Committer;
  #running = 0;

  constructor(core: Core, calls: Calls, committer: Committer) {
    this.#core = core;
    this.#calls = calls;
    this.#committer = committer;
  }

  get isFull(): boolean {
    return this.#running >= this.#core.limits.concurrentActions;
  }

  /** Never rejects. */
  run(call: Call, invocationId = this.#core.runtime.randomId()): Promise<Result> {
    const { observer } = this.#core;
    return observer
      ? observer.action(call.path, () => this.#run(call, invocationId))
      : this.#run(call, invocationId);
  }

  async #run(call: Call, invocationId: string): Promise<Result> {
    const core = this.#core;
    const { limits, runtime } = core;
    if (this.isFull) {
      const message = `The store is running its limit of concurrentActions (${limits.concurrentActions}). Try again.`;
      return { error: { code: "rate_limited", message } };
    }
    this.#running++;
    const reader = new Reader({ ...core.reading, source: rowsBilledTo(core, call.path), untracked: true });
    const abort = new AbortController();
    let cancelDeadline: (() => void) | undefined;
    try {
      const fn = core.findFunction(call.path, "action", call.trusted);
      checkAuth(fn, call.principal);
      const args = parseArguments(fn, core.admitArguments(call.args));
      const ctx = this.#context(call, reader, invocationId, abort.signal);
      const result = await new Promise((resolve, reject) => {
        cancelDeadline = runtime.setTimer(() => {
          const message = `The action passed its deadline actionMs (${limits.actionMs}). Split it into jobs.`;
          reject(new TidewireError("timeout", message));
          abort.abort();
        }, limits.actionMs);
        Promise.resolve(fn.handler(ctx as never, args as never)).then(resolve, reject);
      });
      return { value: encodeReturn(fn, result, limits) };
    } catch (error) {
      return { error: core.errorForCaller(error, call.path) };
    } finally {
      cancelDeadline?.();
      reader.close();
      this.#running--;
    }
  }

  #context({ principal, clientId }: Call, reader: Reader, invocationId: string, signal: AbortSignal): object {
    const { app, host, limits, runtime } = this.#core;
    const run = async (
      kind: "query" | "mutation",
      fn: FunctionDefinition,
      given: unknown,
    ): Promise<Value> => {
      reader.assertOpen();
      const args = encode(orNoArguments(given), "args", { limits });
      return valueOrThrow(
        await this.#calls[kind]({ path: app.registry.pathOf(fn), args, principal, clientId, trusted: true }),
      );
    };
    return {
      table: (name: string) => new TableHandle(reader, name),
      principal,
      storeId: host.storeId,
      now: new Date(runtime.nowMs()),
      invocationId,
      env: host.env,
      signal,
      scheduler: createScheduler(
        this.#core,
        () => runtime.nowMs(),
        (write) => {
          reader.assertOpen();
          this.#committer.writeJobs(write);
        },
      ),
      runQuery: (fn: FunctionDefinition, args: unknown) => run("query", fn, args),
      runMutation: (fn: FunctionDefinition, args: unknown) => run("mutation", fn, args),
    };
  }
}
