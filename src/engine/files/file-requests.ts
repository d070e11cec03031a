import type { Result } from "../../protocol/messages.ts";
import { DEFAULT_UNATTACHED_LIFETIME_MS, requireFiles } from "../../schema/file-options.ts";
import type { Principal } from "../../schema/register.ts";
import { fail } from "../../values/errors.ts";
import type { Json } from "../../values/value.ts";
import type { Calls } from "../calls.ts";
import type { Core } from "../core.ts";
import { queryOnce } from "../run-query.ts";
import type { Committer } from "../writes/committer.ts";
import { FileTable, ownerOf } from "./file-table.ts";

/** What whoever moves a file's bytes asks of its store. */
export type FileRequest =
  | { step: "check_upload" | "begin_upload"; type: string; size: number }
  | { step: "finish_upload" | "read"; id: string };

/** The answer to each request that is allowed, but for a check, which gets `null`. */
export type FileGrant = { id: string; secret: string };

/** Decides who may upload and read, in turn with the store's other work. Never rejects. */
export function answerFileRequest(
  { core, calls, committer }: { core: Core; calls: Calls; committer: Committer },
  request: FileRequest,
  principal: Principal | null,
): Promise<Result> {
  const table = new FileTable(core.sql);
  const owner = ownerOf(principal);

  async function check(rule: "canUpload" | "canRead", args: Json): Promise<void> {
    if ((await queryOnce(core, requireFiles(core.app)[rule], args, principal)) !== true)
      fail("forbidden", `The app's files.${rule} did not allow this caller.`);
  }

  async function grant(): Promise<FileGrant | null> {
    const { unattachedLifetimeMs = DEFAULT_UNATTACHED_LIFETIME_MS } = requireFiles(core.app);
    const removeAtMs = core.runtime.nowMs() + unattachedLifetimeMs;
    committer.commit();
    if ("size" in request) {
      const { type, size } = request;
      await check("canUpload", { type, size });
      if (request.step === "check_upload") return null;
      const fresh = { id: `file_${core.runtime.randomId()}`, secret: core.runtime.randomId() };
      committer.batch.jobWrites.push(() =>
        table.add({ ...fresh, type, size, owner, state: "unattached" }, removeAtMs),
      );
      return fresh;
    }
    const file = table.get(request.id);
    const isOwnUpload = file?.state === "unattached" && file.owner === owner;
    if (request.step === "finish_upload" && !isOwnUpload)
      fail("timeout", "The upload outlasted files.unattachedLifetimeMs, or its store. Upload it again.");
    if (!file || !(isOwnUpload || file.state === "attached"))
      fail("not_found", "There is no such file. It may have been deleted, or never attached.");
    if (!isOwnUpload) await check("canRead", { id: file.id });
    return { id: file.id, secret: file.secret };
  }

  return calls.inTurn("files", async () => ({ value: await grant() }));
}
