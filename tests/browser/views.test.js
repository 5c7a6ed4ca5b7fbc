// Every view, empty and full, light and dark, wide and narrow: it fits the screen and has no
// serious barrier. With ELX_SCREENSHOTS=DIR each is also saved there, to be looked at.

import assert from "node:assert/strict";
import { join } from "node:path";
import { scenario } from "./support/dashboard.js";
import { populate } from "./support/sample.js";

const WIDE = { viewport: { width: 1360, height: 860 } };
const NARROW = { viewport: { width: 380, height: 760 } };

/** Each view, with what it shows once it has loaded. */
const EMPTY = {
  "": ".steps",
  clients: ".empty",
  topics: ".split > .card .empty",
  "topics/retained": ".empty",
  subscriptions: ".empty",
  users: ".empty",
  "users?new=1": ".placeholder",
  "users?import=1": "pre",
  groups: ".empty",
  "groups?new=1": ".placeholder",
  bans: ".empty",
  rules: ".placeholder",
  "rules/delayed": ".empty",
  sinks: ".empty",
  "sinks?new=1": "tbody",
  "settings/bridges": ".empty",
  "settings/admins": ".empty",
  "settings/api": ".empty",
  nowhere: ".empty",
};
const FULL = {
  "": "canvas",
  clients: "tbody",
  "clients/tablet-hall": ".events",
  "topics?topic=home/kitchen/light": ".payload",
  "topics/retained": "tbody",
  "topics/watch": ".badge.good",
  "topics/trace": ".trial",
  subscriptions: "tbody",
  events: ".events",
  users: "tbody",
  "users/sensor-42": ".rule-list",
  bans: "tbody",
  rules: ".rule-list",
  "rules/autosubscribe": ".rule-list",
  "rules/limits": ".rule-list",
  "rules/delayed": "tbody",
  settings: ".fields",
  "settings/access": ".rule-list",
  "settings/auth": ".choices",
  "settings/bridges": "tbody",
  "settings/bridges/cloud": ".rule-list",
  "settings/api": "tbody",
  "settings/alerts": ".fields",
  "settings/transfer": ".file",
  "settings/transfer/mosquitto": ".copyable",
  profile: ".segmented",
};

async function tour(ui, label, views) {
  const { page } = ui;
  const faults = [];
  for (const [view, content] of Object.entries(views)) {
    await ui.open(view);
    await page.locator(`main ${content}`).first().waitFor();
    await page.locator(".loading").first().waitFor({ state: "detached" });
    if (process.env.ELX_SCREENSHOTS) {
      const path = join(process.env.ELX_SCREENSHOTS, `${label}-${view.replace(/\W+/g, "-")}.png`);
      await page.screenshot({ path, fullPage: true });
    }
    const spills = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
    const found = [...(await ui.barriers()), ...(spills ? ["wider than the screen"] : [])];
    faults.push(...found.map((fault) => `#/${view}: ${fault}`));
  }
  assert.deepEqual(faults, []);
}

scenario("empty views, light and wide", { browser: WIDE }, ({ ui }) => tour(ui, "empty", EMPTY));

const LOOKS = {
  "light and wide": WIDE,
  // Russian has the longest words.
  "dark and narrow": { ...NARROW, colorScheme: "dark", locale: "ru-RU" },
};
for (const [look, browser] of Object.entries(LOOKS)) {
  scenario(`full views, ${look}`, { browser }, async ({ ui, product, install }) => {
    await populate(product, await install());
    await tour(ui, look.split(" ")[0], FULL);
  });
}
