import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { describeInBrowser } from "../support/browser.ts";
import { isContiguous, scrollForMore, startChat, submit, textsOn, ticketsOn } from "../support/chat.ts";

describeInBrowser("the chat, with two people", () => {
  let chat, ada, bob;
  beforeAll(async () => {
    chat = await startChat();
    [ada, bob] = await Promise.all([chat.signIn("ada", "harbour"), chat.signIn("bob", "harbour")]);
  });
  afterAll(() => chat.stop());
  afterEach(() => {
    const problems = [...chat.pageErrors, ...chat.server.logs.filter(({ level }) => level === "error")];
    if (problems.length > 0) throw new AggregateError(problems, "A page or the server had an error.");
  });

  const button = (page, name) => page.getByRole("button", { name });
  const expectTexts = (page, texts) => expect.poll(() => textsOn(page)).toEqual(texts);

  async function callAs(user, path, args) {
    const post = (route, body, headers = {}) =>
      fetch(chat.server.url + route, { method: "POST", body: JSON.stringify(body), headers });
    const token = await (await post("/dev/sign-in", { user, workspace: "harbour" })).text();
    await post(`/stores/harbour/call/${path}`, args, { Authorization: `Bearer ${token}` });
  }

  async function meetIn(name, isPrivate = false) {
    await ada.getByLabel("Private").setChecked(isPrivate);
    await submit(ada, "New channel", name);
    await ada.getByRole("heading", { name: `# ${name}` }).waitFor();
    await expect.poll(() => button(bob, `# ${name}`).count()).toBe(isPrivate ? 0 : 1);
    if (isPrivate) await submit(ada, "Add someone", "bob");
    await button(bob, `# ${name}`).click();
    await bob.getByText("Nobody has said anything yet.").waitFor();
  }

  test("typing shows, text stays text, and a message sent offline arrives", async () => {
    await meetIn("talk");
    await ada.getByLabel("Message", { exact: true }).fill("<b>Ahoy");
    await bob.getByText("ada is typing…").waitFor();
    await button(ada, "Send").click();
    await expectTexts(bob, ["<b>Ahoy"]);
    await bob.getByText("ada is typing…").waitFor({ state: "detached" });

    await bob.context().setOffline(true);
    await submit(bob, "Message", "In a tunnel");
    await bob.getByText("1 to send").waitFor();
    await expectTexts(bob, ["<b>Ahoy", "In a tunnel"]);
    expect(await textsOn(ada)).toEqual(["<b>Ahoy"]);
    await bob.getByLabel("Search").fill("ahoy");
    await bob.getByText("Waiting for a connection…").waitFor();
    await bob.context().setOffline(false);
    await expectTexts(ada, ["<b>Ahoy", "In a tunnel"]);
    await bob.getByText("Sending…").waitFor({ state: "detached" });
    await bob.locator(".hits button").waitFor();
    await bob.getByLabel("Message", { exact: true }).click();
    expect(await bob.locator(".hits").isVisible()).toBe(false);
  });

  test("a taken name and a false image are explained, and a reload keeps the channel", async () => {
    await meetIn("slips");
    await submit(ada, "New channel", "slips");
    await ada.getByText("The name #slips is taken.").waitFor();
    await button(ada, "Dismiss").click();
    const file = { name: "a.png", mimeType: "image/png", buffer: Buffer.from("words") };
    await ada.getByLabel("Attach an image").last().setInputFiles(file);
    await ada.getByText("a.png is not an image.").waitFor();
    await ada.reload();
    expect(await ada.locator("h2").textContent()).toBe("# slips");
  });

  test("C3 a private channel's image and reminder reach a member, and all of it vanishes on removal", async () => {
    await meetIn("plans", true);
    const buffer = await ada.screenshot({ clip: { x: 0, y: 0, width: 120, height: 80 } });
    await ada
      .getByLabel("Attach an image")
      .last()
      .setInputFiles({ name: "a.png", mimeType: "image/png", buffer });
    await ada.getByLabel("Remove the image").waitFor();
    await submit(ada, "Message", "We sail at dawn");
    await expect.poll(() => bob.locator("li img").evaluate((image) => image.naturalWidth)).toBe(120);

    await button(bob, "Remind in 1 hour").click();
    await bob.getByText("Reminder set for").waitFor();
    await callAs("bob", "reminders.set", {
      messageId: await bob.locator("li").getAttribute("id"),
      delayMs: 100,
    });
    await bob.getByRole("alert").getByText("We sail at dawn").waitFor();
    expect(await ada.getByRole("alert").count()).toBe(0);

    await bob.getByLabel("Search").fill("sail");
    await bob.locator(".hits button").click();
    await bob.context().setOffline(true);
    await button(bob, "# general").click();
    await button(bob, "# plans").click();
    await expect.poll(() => bob.locator("li img").evaluate((image) => image.naturalWidth)).toBe(120);
    await bob.context().setOffline(false);
    await bob.getByText("Online").waitFor();

    const onDevice = async () => JSON.stringify(await bob.context().storageState({ indexedDB: true }));
    await expect.poll(onDevice).toContain("We sail at dawn");
    await ada.getByLabel("Remove bob").click();
    await bob.getByText("You are not in this channel.").waitFor();
    expect(await bob.content()).not.toMatch(/We sail at dawn|plans/);
    await expect.poll(onDevice).not.toContain("We sail at dawn");
  });

  test("a search hit opens in place, and the list scrolls both ways without a gap or a jump", async () => {
    await callAs("ada", "seed.start", { total: 2000 });
    await button(ada, "# archive").click();
    await ada.getByText("ticket 2000").waitFor();
    await ada.getByLabel("Search").fill("ticket 1000");
    await button(ada, "ticket 1000").click();
    const found = ada.locator('li[aria-current="true"]');
    expect(await found.textContent()).toContain("ticket 1000");
    expect((await found.boundingBox()).y).toSatisfy((y) => y > 60 && y < 600);

    for (const towards of [...Array(5).fill("older"), ...Array(2).fill("newer")]) {
      expect((await scrollForMore(ada, towards)).movedPx).toBeLessThan(2);
      expect(await ticketsOn(ada)).toSatisfy((tickets) => isContiguous(tickets) && tickets.length <= 300);
    }
    expect((await ticketsOn(ada)).at(-1)).toBeGreaterThan(1060);
    await submit(ada, "Message", "Back to now");
    await expect.poll(async () => (await textsOn(ada)).at(-1)).toBe("Back to now");
    expect((await ada.locator("li").last().boundingBox()).y).toBeLessThan(650);
    await ada.setViewportSize({ width: 390, height: 600 });
    await expect.poll(async () => (await ada.locator("li").last().boundingBox()).y).toBeLessThan(530);
  });
});
