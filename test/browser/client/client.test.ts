import { describeInBrowser } from "../../support/browser.ts";
import { useBrowser } from "./harness.ts";
import { hookTests } from "./hooks.ts";
import { indexedDbTests } from "./indexed-db.ts";
import { tabTests } from "./tabs.ts";

// One file, so that they share a browser and a workerd.
describeInBrowser("the client in Chromium", () => {
  useBrowser();
  tabTests();
  indexedDbTests();
  hookTests();
});
