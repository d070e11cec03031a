// The check "healed": once the faults have stopped, everything equals a fresh run of the model.
import { Reading, rowsIn, textOf } from "./expected.ts";
import { mayEnter, Violation, type State } from "./model.ts";
import { isWindowOn } from "./screen.ts";

export function expectSame(what: string, actual, expected) {
  if (textOf(actual) !== textOf(expected)) {
    throw new Violation("healed", `${what} is ${textOf(actual)}, not ${textOf(expected)}.`);
  }
}

/** `told` is the last thing that a subscriber's callback was given. */
export function checkTold(state: State, viewer, { name, args, told, page }) {
  const what = `${viewer.origin}'s ${name} ${textOf(args)}`;
  const expected = new Reading(state).query(name, args, viewer);
  if (!page || !isWindowOn(expected, { value: told, page }, new Map())) {
    expectSame(what, page ? { told, page } : told, expected);
  }
}

/** Just after connecting, a replica holds the rows of its views, and no row that is old, gone or forbidden. */
export function checkReplica(state: State, viewer, rows, results: unknown[]) {
  for (const row of rows) {
    const current = state.items.get(row.id);
    const allowed = current && mayEnter(state, viewer.user, current.room) ? current : null;
    expectSame(`${viewer.origin}'s copy of ${row.id}`, row, allowed);
  }
  for (const row of results.flatMap(rowsIn)) {
    expectSame(
      `${viewer.origin}'s copy of ${row.id}`,
      rows.find(({ id }) => id === row.id),
      row,
    );
  }
}
