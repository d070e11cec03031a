import { defineApp } from "tidewire";
import { expect, test } from "vitest";
import { events, options } from "../../integration/backend/app.ts";
import { start } from "./setup.ts";

function enter(t, user, room = "doc", client = t.as(user).client()) {
  const heard: any[] = [];
  const errors: string[] = [];
  const seat = client.presence("cursor", room, (others) => heard.push(others), {
    onError: ({ code }) => errors.push(code),
  });
  const sees = () => Object.fromEntries(heard.at(-1).map(({ userId, state }) => [userId, state.at]));
  return { client, seat, heard, errors, sees };
}

async function pair() {
  const t = start();
  const [ann, bob] = [enter(t, "ann"), enter(t, "bob")];
  ann.seat.set({ at: 1 });
  bob.seat.set({ at: 2 });
  await t.advance(500);
  return { t, ann, bob };
}

test("members see the others in their room, until those withdraw, leave or disconnect", async () => {
  const { t, ann, bob } = await pair();
  const [cy, di, elsewhere] = [enter(t, "cy"), enter(t, "di"), enter(t, "ed", "other")];
  for (const { seat } of [cy, di, elsewhere]) seat.set({ at: 3 });
  await t.advance(500);
  expect(ann.sees()).toEqual({ bob: 2, cy: 3, di: 3 });
  bob.seat.set(null);
  cy.seat();
  await t.goOffline(di.client);
  await t.advance(500);
  expect([ann.sees(), bob.sees(), di.sees()]).toEqual([{}, { ann: 1 }, {}]);
  await t.goOnline(di.client);
  await t.advance(500);
  expect([ann.sees(), di.sees()]).toEqual([{ di: 3 }, { ann: 1 }]);
});

test("however many send, a member hears from a room 20 times a second, and ends with the last states", async () => {
  const { t, ann } = await pair();
  const senders = ["a", "b", "c", "d", "e"].map((user) => enter(t, user));
  await t.advance(500);
  ann.heard.length = 0;
  for (let at = 0; at < 200; at++) {
    senders[at % 5]!.seat.set({ at });
    await t.advance(5);
  }
  await t.advance(500);
  expect(ann.heard.length).toBeLessThanOrEqual(23);
  expect(ann.sees()).toEqual({ bob: 2, a: 195, b: 196, c: 197, d: 198, e: 199 });
});

test("R8 a room outlives hibernation, and waking or setting an equal state sends nothing", async () => {
  const { t, ann, bob } = await pair();
  await t.hibernate();
  const usage = await t.measure(async () => {
    bob.seat.set({ at: 2 });
    await t.query(events.list);
  });
  expect(usage).toMatchObject({ bytesToClients: 0, bytesFromClients: 0, rowsWritten: 0 });
  await t.hibernate();
  await t.goOffline(bob.client);
  const cy = enter(t, "cy");
  await t.advance(500);
  expect([ann.sees(), cy.sees()]).toEqual([{}, { ann: 1 }]);
});

test("a room outlives a deploy", async () => {
  const { t, ann, bob } = await pair();
  await t.hibernate();
  await t.deploy(defineApp(options));
  bob.seat.set({ at: 5 });
  await t.advance(500);
  expect([ann.sees(), bob.sees()]).toEqual([{ bob: 5 }, { ann: 1 }]);
});

test("A1 a member whom the access query stops allowing neither sees nor is seen", async () => {
  const { t, ann, bob } = await pair();
  await t.mutation(events.setBan, { id: "bob", isBanned: true });
  ann.seat.set({ at: 9 });
  await t.advance(500);
  expect([ann.sees(), bob.sees(), bob.errors]).toEqual([{}, {}, ["forbidden"]]);
  expect(JSON.stringify(bob.heard)).not.toContain('"at":9');
  await t.mutation(events.setBan, { id: "bob", isBanned: false });
  await t.advance(500);
  expect([ann.sees(), bob.sees()]).toEqual([{ bob: 2 }, { ann: 9 }]);
});

test("a state goes with the listener that set it", async () => {
  const { t, ann, bob } = await pair();
  const second = enter(t, "bob", "doc", bob.client);
  bob.seat();
  await t.advance(500);
  expect([ann.sees(), second.sees()]).toEqual([{}, { ann: 1 }]);
});

test("a bad state, a large one and too many rooms are refused, and only the sender hears", async () => {
  const { t, ann, bob } = await pair();
  const cy = enter(t, "cy");
  cy.seat.set({ at: "here" });
  expect(() => bob.seat.set({ at: 1, note: "x".repeat(2000) })).toThrow("presenceBytes");
  const rooms = Array.from({ length: 8 }, (_, room) => enter(t, "bob", `room ${room}`, bob.client));
  await t.advance(500);
  expect([cy.errors, cy.sees()]).toEqual([["invalid_argument"], { ann: 1, bob: 2 }]);
  expect(rooms.flatMap(({ errors }) => errors)).toEqual(["limit_exceeded"]);
  expect([ann.errors, ann.sees()]).toEqual([[], { bob: 2 }]);
});

test("the server holds states to the app's own size limit, and an access query must be mounted", async () => {
  const t = start(defineApp({ ...options, limits: { presenceBytes: 32 } }));
  const ann = enter(t, "ann");
  ann.seat.set({ at: 1, note: "x".repeat(40) });
  await t.advance(500);
  expect(ann.errors).toEqual(["limit_exceeded"]);
  expect(() => defineApp({ ...options, functions: {} })).toThrow("Mount the access query");
});
