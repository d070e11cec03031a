import type { ExportedMigration } from "../../protocol/export-format.ts";
import { migrationKey, type MigrationRecord } from "../background/migrations.ts";
import type { Core } from "../core.ts";

const PREFIX = migrationKey("");

/** With those that this code lacks, since code that was rolled back may return. */
function recordKeys({ sql }: Core): string[] {
  const statement = "SELECT key FROM tidewire_records WHERE key GLOB ? AND part = 0";
  return sql.run<[string]>(statement, `${PREFIX}*`).flat();
}

export function exportMigrations(core: Core): ExportedMigration[] {
  return recordKeys(core).map((key) => {
    const { startedAtMs, finishedAtMs, lastId, cursor, rowsDone } = core.records.get<MigrationRecord>(key)!;
    const name = key.slice(PREFIX.length);
    return {
      name,
      startedAtMs,
      finishedAtMs: finishedAtMs ?? null,
      lastId: lastId ?? null,
      cursor,
      rowsDone,
    };
  });
}

/** The store then stands where the exported one did, and runs the migrations that it had not. */
export function importMigrations(core: Core, migrations: ExportedMigration[]): void {
  for (const key of recordKeys(core)) core.records.delete(key);
  for (const { name, finishedAtMs, lastId, ...progress } of migrations) {
    core.records.put(migrationKey(name), {
      ...progress,
      // Imported rows all have one sequence, so only their time of creation tells old from new.
      startSequence: 0,
      finishedAtMs: finishedAtMs ?? undefined,
      lastId: lastId ?? undefined,
    } satisfies MigrationRecord);
  }
}
