import { fail, messageOf } from "../../values/errors.ts";
import type { Sql, SqlValue } from "../host.ts";

/** A failure of the platform, not of the app: it is retried, and never shown as a rejection. */
export class StorageFault extends Error {
  override name = "StorageFault";
}

/** Marks every failure of the host's SQL as a fault, and remembers it in case a handler swallows it. */
export class CheckedSql implements Sql {
  lastFault: StorageFault | undefined;
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  run<Row extends SqlValue[] = SqlValue[]>(statement: string, ...parameters: SqlValue[]): Row[] {
    try {
      return this.#sql.run<Row>(statement, ...parameters);
    } catch (cause) {
      // This one comes of the statement's own values, so it would never pass.
      if (/too big|SQLITE_TOOBIG/.test(messageOf(cause)))
        fail("limit_exceeded", "A value or key is too large for the database. Use a shorter one.");
      throw (this.lastFault = new StorageFault(messageOf(cause), { cause }));
    }
  }

  transaction(work: () => void): void {
    this.#sql.transaction(work);
  }

  /** Throws if there has been a fault since `lastFault` was `earlier`. */
  throwFaultSince(earlier: StorageFault | undefined): void {
    if (this.lastFault && this.lastFault !== earlier) throw this.lastFault;
  }
}
