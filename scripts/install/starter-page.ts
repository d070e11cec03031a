import { launchBrowser } from "../../test/support/browser.ts";

/** Uses the starter's page from two browsers, which share nothing but the server. */
export async function checkStarterPage(url: string) {
  const browser = await launchBrowser();
  try {
    const [writer, reader] = [await browser.newPage(), await browser.newPage()];
    for (const page of [writer, reader]) {
      page.setDefaultTimeout(60_000);
      await page.goto(url);
      await page.getByText("connected", { exact: true }).waitFor();
    }
    // Servers may share their data, so each visit has an item of its own.
    const item = `Buy <b>milk</b> at ${new URL(url).port}`;
    for (const text of [item, "Walk the dog"]) {
      await writer.getByLabel("New item").fill(text);
      await writer.keyboard.press("Enter");
    }
    await reader.getByLabel(item).click();
    await writer.getByRole("checkbox", { name: item, checked: true }).waitFor();
    if (process.env.SCREENSHOT) await writer.screenshot({ path: process.env.SCREENSHOT });
    await writer.getByRole("listitem").filter({ hasText: item }).getByRole("button").click();
    await reader.getByLabel(item).waitFor({ state: "detached" });
  } finally {
    await browser.close();
  }
}
