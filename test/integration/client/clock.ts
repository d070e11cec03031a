import { setImmediate } from "node:timers/promises";
import { systemRuntime, type Runtime } from "../../../src/values/runtime.ts";

/** A client's clock that moves only when told, while its sockets stay real. */
export function createClock() {
  let nowMs = Date.now();
  const timers = new Set<{ dueMs: number; callback: () => void }>();
  const runtime: Runtime = {
    ...systemRuntime,
    nowMs: () => nowMs,
    setTimer(callback, delayMs) {
      const timer = { dueMs: nowMs + delayMs, callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
  };

  /** Fires the timers that fall due, and stops early once `isEnough`. Gives the time that passed. */
  async function advance(durationMs: number, isEnough = () => false) {
    const startMs = nowMs;
    for (;;) {
      await setImmediate();
      if (isEnough()) break;
      const [next] = [...timers].sort((a, b) => a.dueMs - b.dueMs);
      if (!next || next.dueMs > startMs + durationMs) {
        nowMs = startMs + durationMs;
        break;
      }
      timers.delete(next);
      nowMs = next.dueMs;
      next.callback();
    }
    return nowMs - startMs;
  }

  return { runtime, timers, advance };
}
