/** `Object.freeze` does not stop a Date's setters, so a date that readers share has setters that throw. */
export class FrozenDate extends Date {
  static {
    for (const name of Object.getOwnPropertyNames(Date.prototype)) {
      if (name.startsWith("set")) Object.defineProperty(this.prototype, name, { value: refuseChange });
    }
    // Date libraries copy with `new date.constructor(date)`, and then change the copy.
    this.prototype.constructor = Date;
  }
}

function refuseChange(): never {
  throw new TypeError("This Date is shared with other readers. Change a copy: new Date(date).");
}

/** Makes one node of a value safe to share. Bytes cannot be, so each reader needs a copy of those. */
export function frozen<T>(node: T): T {
  if (node instanceof Date) return new FrozenDate(node.getTime()) as T;
  return node instanceof Uint8Array ? node : Object.freeze(node);
}
