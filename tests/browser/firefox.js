// The main path in Debian's firefox-esr: ELX_BIN=DIR node firefox.js

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";
import { ADMIN, rule } from "./support/product.js";

const FIREFOX = { engine: "firefox", fresh: true };

scenario("from the first login to live messages, in Firefox", FIREFOX, async (context) => {
  const { ui, page, product } = context;
  const login = { username: "sensor-42", password: "s3nsorPass!" };
  await ui.open();
  assert.match(await page.evaluate(() => navigator.userAgent), /Firefox/);
  await ui.logIn({ username: "admin", password: "admin" });
  await ui.fill({ "New password": ADMIN.password, "Repeat the password": ADMIN.password });
  await ui.press("Save and continue");
  await page.locator("canvas").first().waitFor();

  await ui.follow("Create the first user");
  await ui.fill({ "User name": login.username, Password: login.password });
  await ui.press("Create user");
  await ui.confirm("Done");
  await ui.follow(login.username);
  await ui.press("Own branch");
  await ui.fill({ "Try a topic": "sensor-42/temp" });
  await ui.shows("Rule 1 decides: $u/#");
  await ui.save();
  assert.deepEqual((await product.api("GET", "users/sensor-42")).acl, [rule("$u/#")]);

  await ui.follow("Topics");
  await ui.follow("Watch and publish");
  await ui.shows(/^Live$/);
  await (await product.connect(login)).send("sensor-42/temp", "21.5");
  await ui.shows("21.5");
  await ui.follow("Events");
  await ui.shows("The client connected.");
});
