import { Reading } from "./oracle/expected.ts";
import { checkReplica, checkTold, expectSame } from "./oracle/healed.ts";
import { Violation } from "./oracle/model.ts";
import { checkSecrecy } from "./oracle/secrecy.ts";
import { decode } from "../../src/values/codec.ts";
import type { Tab } from "./tab.ts";
import { openTab } from "./workload.ts";
import type { World } from "./world.ts";

const HEALING_MS = 180_000;
/** Longer than a client takes to look for dead tabs' queues, and than any round trip. */
const CALM_MS = 2500;
const STEP_MS = 500;

/** Results that are computed are no part of a replica. */
const VIEW_QUERIES = new Set(["ranked", "labelled", "scanned", "around", "board", "ties", "mine", "rooms"]);

function unrestOf(world: World) {
  const { ledger, tabs, seats, clock } = world;
  for (const [device, user] of seats.values()) {
    const isOpen = [...tabs].some((tab) => tab.device === device && tab.viewer.user === user);
    if (!isOpen) openTab(world, device, user);
  }
  if (world.unansweredCalls > 0) return "a call is unanswered";
  if ([...ledger.head.jobs.values()].some(({ notBeforeMs }) => clock.nowMs < notBeforeMs + HEALING_MS / 2)) {
    return "a job waits";
  }
  for (const { args } of ledger.unchimed) return `the action of ${args.token} has not got through`;
  for (const { client, page, viewer } of tabs) {
    if (page.marks.current().status !== "live") return `${viewer.origin} is not live`;
    if (client.getPendingCount() > 0) return `${viewer.origin} has pending writes`;
    // A build that met a fault is tried again some seconds later.
    if ([...page.subscriptions].some(({ told }) => told?.error === "index_building"))
      return `${viewer.origin} waits for an index`;
  }
  return undefined;
}

async function untilCalm(world: World, calmMs) {
  let unrest;
  for (let passedMs = 0, calmSinceMs = 0; passedMs < HEALING_MS; passedMs += STEP_MS) {
    const states = world.ledger.states.length;
    await world.pass(STEP_MS);
    unrest = unrestOf(world);
    if (unrest || states !== world.ledger.states.length) calmSinceMs = passedMs + STEP_MS;
    else if (passedMs + STEP_MS - calmSinceMs >= calmMs) return;
  }
  throw new Violation("healed", `Long after the last fault, ${unrest}.`);
}

/** Lets time pass until `promise` has settled. */
async function valueOf(world: World, promise) {
  let isSettled = false;
  const settled = promise.finally(() => (isSettled = true));
  for (let step = 0; step < 1000 && !isSettled; step++) await world.pass(step);
  if (!isSettled) throw new Violation("healed", "A query is never answered.");
  return settled;
}

async function checkTab(world: World, { viewer, page, client }: Tab) {
  const { head } = world.ledger;
  expectSame(`What ${viewer.origin} replays`, page.marks.current().data, []);
  for (const subscription of page.subscriptions) {
    const { kind, name, args, told, closure } = subscription;
    if (closure) expectSame(`${viewer.origin}'s ${kind}`, told, await client.query(closure));
    else checkTold(head, viewer, subscription);
    if (kind !== "query") continue;
    const principal = { id: viewer.user, claims: { device: viewer.device } };
    const call = { path: name, args: JSON.parse(JSON.stringify(args)), principal, trusted: false };
    const { value, error } = await valueOf(
      world,
      world.object.request((store) => store.call(call)),
    );
    const fresh = error ? { error: error.code } : decode(value);
    expectSame(`A fresh run of ${name}`, fresh, new Reading(head).query(name, args, viewer));
  }
}

/** Stored results that nobody uses are revalidated on connecting, so this is true only just after that. */
async function checkNoGhosts(world: World, { viewer, page, client, device }: Tab) {
  const { head } = world.ledger;
  const views = [...page.subscriptions].filter(({ name }) => VIEW_QUERIES.has(name)).map(({ told }) => told);
  checkReplica(head, viewer, await client.query((ctx) => ctx.table("items").list()), views);
  checkSecrecy(
    await device.storedResults(viewer.user),
    viewer.user,
    [head],
    `The device of ${viewer.origin}`,
  );
}

/** Ends the faults, waits for calm, and compares everything with the model. */
export async function heal(world: World) {
  const { tabs, ledger, clock, object } = world;
  world.trace("healing");
  world.crashAt = undefined;
  for (const tab of tabs) tab.losesAcknowledgement = false;
  // So that no connection is renewed for ever after.
  world.settings.tokenMs = 3_600_000;
  await world.pass(Math.max(0, world.faultsEndMs - clock.nowMs));
  // A store that slept through a deploy tells its sockets only when it wakes.
  await valueOf(
    world,
    object.request((store) => store.call({ path: "marks", args: {}, principal: null, trusted: true })),
  );
  await untilCalm(world, CALM_MS);

  ledger.checkNothingLost();
  const byId = (a, b) => (a.id < b.id ? -1 : 1);
  expectSame(
    "The table on disk",
    world.storedRows("doc_", "j").sort(byId),
    [...ledger.head.items.values()].sort(byId),
  );
  for (const tab of tabs) await checkTab(world, tab);

  world.trace("reconnecting");
  for (const tab of tabs) tab.network.cut();
  await untilCalm(world, 2 * STEP_MS);
  for (const tab of tabs) await checkNoGhosts(world, tab);
}
