// The check "secret": nobody is sent a row that they may not see, or keeps one after healing.
import { mayEnter, Violation, type State } from "./model.ts";

const STAMP = /<([a-z-]+):\w+>/g;

/** `text` is a frame or the contents of a device. It must be fit for `user` in one of `states`. */
export function checkSecrecy(text: string, user: string, states: State[], what: string) {
  for (const [stamp, room] of text.matchAll(STAMP)) {
    if (!states.some((state) => mayEnter(state, user, room))) {
      throw new Violation("secret", `${what} has ${stamp}, which ${user} may not see.`);
    }
  }
}
