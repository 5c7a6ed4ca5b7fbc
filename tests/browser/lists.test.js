// Lists keep their place, show their filters, and fit the screen.

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";
import { rule } from "./support/product.js";
import { until } from "./support/wait.js";

const numbered = (prefix) => Array.from({ length: 55 }, (_, n) => `${prefix}${100 + n}`);

/** Whether nothing lies over the element's last corner, and no scrolling is needed to see it. */
const isInSight = (locator) =>
  locator.evaluate((element) => {
    const { right, bottom } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(right - 8, bottom - 8));
  });

scenario("Users refreshes, and keeps its page and search", {}, async ({ ui, page, product }) => {
  await ui.open("users?q=meter");
  await ui.shows("Nothing matches");
  const users = numbered("meter-").map((username) => ({ username, generatePassword: true }));
  await product.api("POST", "users", users);
  await ui.press("Next page");
  await ui.follow("meter-152");
  await ui.shows("Access rules");
  await page.goBack();
  await ui.shows("Page 2");

  await ui.follow("meter-153");
  await ui.press("Delete");
  await ui.confirm("Delete");
  await ui.shows("54 in all");
  await ui.shows("Page 2");
  assert.equal(await ui.field("Search users").inputValue(), "meter");
});

scenario("the tree keeps its page after a delete", {}, async ({ ui, page, product }) => {
  const device = await product.connect(await product.addUser("device"));
  await Promise.all(numbered("t").map((topic) => device.send(topic, "1", { retain: true })));
  await ui.open("topics");
  await ui.press("Next page");
  await page.getByRole("button", { name: /^t153/ }).click();
  await ui.press("Delete");
  await ui.confirm("Delete");
  await page.getByRole("button", { name: /^t153/ }).waitFor({ state: "detached" });
  await ui.shows("t154");
  await ui.shows("Page 2");
});

scenario("a refused device is found from Clients, and by its sentence", {}, async (context) => {
  const { ui, product } = context;
  const login = await product.addUser("device");
  await assert.rejects(product.connect({ ...login, password: "mistyped", clientId: "pump-7" }));
  await ui.open("clients?q=pump");
  await ui.shows("The password was wrong.");
  await ui.picture("refused");
  assert.deepEqual(await ui.barriers(), []);

  await ui.open("events");
  await ui.shows("A user was created.");
  await ui.fill({ "Search events": "password was wrong" });
  await ui.lacks("A user was created.");
  await ui.shows("pump-7");
  await ui.picture("sentences");
});

scenario("filters in the address are shown, and taken off", {}, async ({ ui, product }) => {
  await product.addUser("device");
  await ui.open("events?reason=bad_auth_method&address=192.0.2.1&type=admin,system");
  await ui.shows("Nothing matches");
  assert.equal(await ui.field("Kind of event").locator(":checked").innerText(), "Admin, System");
  await ui.picture("filters");
  await ui.press("Address: 192.0.2.1");
  await ui.press("The client asked for extended authentication, which is not offered.");
  await ui.shows("A user was created.");
});

scenario("a row of a busy watch can be clicked", {}, async ({ ui, page, product }) => {
  const device = await product.connect(await product.addUser("device"));
  const received = async () =>
    Number(
      /(\d+)( messages)?$/m.exec(await page.locator(".toolbar .small").first().innerText())[1],
    );
  const burst = async () => {
    const wanted = (await received()) + 30;
    for (let n = wanted - 30; n < wanted; n++) await device.send(`busy/${n}`, "1");
    await until(async () => (await received()) === wanted);
  };
  await ui.open("topics/watch");
  await ui.shows(/^Live$/);
  await burst();
  await page.getByText("busy/27").hover();
  await burst();
  await ui.shows("Held while you point");
  await page.mouse.down();
  await page.mouse.up();
  await page.getByRole("dialog").getByText("busy/27").first().waitFor();
  await ui.confirm("Close");
  await page.mouse.move(0, 0);
  await ui.shows("busy/59");
  await ui.picture("watch");
});

scenario("long filters, hex dumps and verdicts stay in sight", {}, async (context) => {
  const { ui, page, product } = context;
  const device = await product.connect(
    await product.addUser("device", [rule("#"), rule("x".repeat(300))]),
  );
  await ui.open("users");
  assert.ok(await isInSight(page.getByRole("button", { name: "Delete device" })));
  await ui.picture("long-filter");

  await device.send("camera", Buffer.alloc(64, 0xff), { retain: true });
  await ui.open("topics?topic=camera");
  assert.ok(await page.locator("pre").evaluate((dump) => dump.scrollWidth <= dump.clientWidth));
  await ui.picture("hex");

  await ui.open("users/device");
  await ui.press("Own branch");
  await ui.fill({ "Try a topic": "a" });
  await ui.shows("Allowed");
  assert.ok(await isInSight(page.locator(".trial .notice")));
  await ui.picture("verdict");
});
