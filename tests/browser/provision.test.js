// What a provision file declares is marked, and cannot be changed.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scenario } from "./support/dashboard.js";
import { rule } from "./support/product.js";

const DECLARED = {
  users: [{ username: "a/b é", noPassword: true }],
  settings: { broker: { maxConnections: 5000, sharedAcl: [rule("news/#", "read")] } },
  rules: { autosubscribe: [{ filter: "news/#" }] },
};

scenario("provisioned items are marked and locked", {}, async ({ ui, page, product }) => {
  const configPath = join(product.dir, "config.json");
  const config = JSON.parse(readFileSync(configPath, "utf8"));
  writeFileSync(configPath, JSON.stringify({ ...config, provision: "provision.json" }));
  writeFileSync(join(product.dir, "provision.json"), JSON.stringify(DECLARED));
  await product.api("POST", "users", { username: "by-hand", noPassword: true });
  await product.stop("adminsrv");
  await product.start("adminsrv");
  await page.reload();

  await ui.open("users");
  const rows = page.locator("tbody tr");
  await rows.filter({ hasText: "a/b é" }).getByText("Provisioned").waitFor();
  await ui.picture("provisioned-users");
  const usable = (name) => rows.filter({ hasText: name }).locator(":is(button, input):enabled");
  assert.equal(await usable("a/b é").count(), 0);
  assert.equal(await usable("by-hand").count(), 2);

  for (const view of [`users/${encodeURIComponent("a/b é")}`, "rules/autosubscribe"]) {
    await ui.open(view);
    await page.locator("fieldset:disabled").getByText("set by the provision file").waitFor();
  }
  await ui.open("settings/access");
  await page.locator("fieldset:disabled .rule-list").waitFor();
  await ui.picture("provisioned-access");
  await ui.open("settings");
  await ui.shows("Set by the provision file");
  await ui.picture("provisioned-settings");
  assert.equal(await page.locator("main input:disabled").inputValue(), "5000");
});
