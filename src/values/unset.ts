/** The type of `unset`. */
export class Unset {
  /** For type inference only, so that no other object passes for it; absent at run time. */
  declare readonly _isUnset: true;
}

/** Give this as a field's value in `update` to remove that field. */
export const unset: Unset = Object.freeze(new Unset());
