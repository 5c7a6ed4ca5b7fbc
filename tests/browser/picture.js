// Renews docs/images/dashboard.png, from a small fleet's real traffic: ELX_BIN=DIR node picture.js

import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { scenario } from "./support/dashboard.js";
import { populate } from "./support/sample.js";

const SECONDS = 720;
const METERS = 60;
const path = fileURLToPath(new URL("../../docs/images/dashboard.png", import.meta.url));
const browser = { viewport: { width: 1280, height: 620 } };

scenario("the overview is pictured", { browser }, async ({ ui, page, product, install }) => {
  await populate(product, await install());
  // What goes wrong in the sample is put right, so that no notice stands above the figures.
  await product.api("DELETE", "bridges/workshop");
  await product.api("PATCH", "settings", { broker: { maxQueuedMessages: null } });
  await product.api("DELETE", "usage/losses");
  const login = await product.addUser("meters");
  await product.connect(login, "meters/+/power");
  await product.connect(login, "meters/1/#", "meters/2/#", "meters/3/#");
  const meters = [];
  for (let second = 0; second < SECONDS; second++) {
    if (meters.length < METERS * (0.6 + (0.4 * second) / SECONDS))
      meters.push(await product.connect(login, `meters/${meters.length}/set`));
    const busy = 0.7 + 0.2 * Math.sin(second / 70) + 0.1 * Math.sin(second / 17);
    for (const [number, meter] of meters.slice(0, busy * meters.length).entries())
      meter.publish(`meters/${number}/power`, `{"watts":${400 + number}}`);
    await pause(1000);
  }
  await ui.open();
  await page.locator("canvas").nth(1).waitFor();
  assert.equal(await page.locator(".notice").count(), 0);
  await page.screenshot({ path });
});
