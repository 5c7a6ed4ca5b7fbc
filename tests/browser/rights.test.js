// Users, their rights, and the rules.

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";
import { rule } from "./support/product.js";
import { until } from "./support/wait.js";

const NOT_AUTHORIZED = { code: 0x87 };
const BAD_INPUT = { provokes: /status of 40[09]/ };

scenario(
  "a user is created with a generated password, disabled and deleted",
  BAD_INPUT,
  async ({ ui, page, product }) => {
    await product.addUser("taken");
    await ui.open("users?new=1");
    await ui.fill({ "User name": "pump", Password: "short" });
    await ui.press("Create user");
    assert.match(await ui.problem("Password"), /8/);
    await ui.press("Generate a password", "checkbox");
    await ui.press("Own branch");
    await ui.press("Add rule");
    await ui.fill({ "Topic filter": "a/#/b" });
    await ui.press("Create user");
    assert.match(await ui.problem("Topic filter"), /#/);
    assert.equal(await page.locator(":focus").inputValue(), "a/#/b");
    await ui.press("Remove row 2");
    await ui.fill({ "User name": "taken" });
    await ui.press("Create user");
    assert.match(await ui.problem("User name"), /taken|exists|already/);
    await ui.fill({ "User name": "pump" });
    await ui.press("Create user");

    await page.context().grantPermissions(["clipboard-read"]);
    const secret = page.getByRole("dialog").locator(".copyable").first();
    const login = { username: "pump", password: await secret.innerText() };
    // All scenarios have one clipboard, and another may copy in between.
    await until(async () => {
      await secret.getByRole("button").click();
      return (await page.evaluate(() => navigator.clipboard.readText())) === login.password;
    });
    await ui.confirm("Done");
    const pump = await product.connect(login);
    await pump.send("pump/state", "on");
    await assert.rejects(pump.send("other/state", "on"), NOT_AUTHORIZED);

    await ui.press("Enable pump", "switch");
    await ui.confirm("Disable");
    await until(() => !pump.connected);
    await assert.rejects(product.connect(login));
    await ui.press("Enable pump", "switch");
    await until(() => product.connect(login));
    await ui.press("Delete pump");
    await ui.confirm("Delete");
    await assert.rejects(product.connect(login));
  },
);

scenario(
  "rules are reordered by mouse and by keyboard, and tried before saving",
  {},
  async ({ ui, page, product }) => {
    const [all, other, secret] = [rule("a/#"), rule("b/#"), rule("a/secret", "readwrite", false)];
    const login = await product.addUser("device", [all, other, secret]);
    const handle = (position) => page.getByRole("button", { name: `Move rule ${position}:` });
    const deciding = () => page.locator("li[aria-current]").getByLabel("Topic filter").inputValue();
    const stored = async () => (await product.api("GET", "users/device")).acl;
    const publish = async () => (await product.connect(login)).send("a/secret", "1");

    await ui.open("users/device");
    await ui.fill({ "Try a topic": "a/secret" });
    await ui.shows("Rule 1 decides: a/#");
    assert.equal(await deciding(), "a/#");

    await handle(3).dragTo(handle(1), { targetPosition: { x: 5, y: 2 } });
    await ui.shows("Rule 1 decides: a/secret");
    assert.equal(await deciding(), "a/secret");
    assert.deepEqual(await ui.barriers(), []);
    await publish();
    await ui.save();
    assert.deepEqual(await stored(), [secret, all, other]);
    await assert.rejects(publish(), NOT_AUTHORIZED);

    await handle(1).focus();
    for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"])
      await page.keyboard.press(key);
    await ui.save();
    assert.deepEqual(await stored(), [all, secret, other]);
    await publish();
  },
);

scenario("anonymous clients are let in, with shared rules", {}, async ({ ui, page, product }) => {
  await assert.rejects(product.connect({}));
  await ui.open("settings/access");
  await ui.press("Add rule");
  await page.keyboard.type("public/#");
  await ui.press("Let clients connect without credentials", "checkbox");
  await ui.follow("Users");
  await ui.shows("Leave without saving?");
  await ui.confirm("Cancel");
  assert.match(page.url(), /#\/settings\/access$/);
  await ui.save();
  const guest = await product.connect({});
  await guest.send("public/note", "1");
  await assert.rejects(guest.send("private/note", "1"), NOT_AUTHORIZED);
});

scenario(
  "rewrite, auto-subscribe and limits act on real traffic",
  BAD_INPUT,
  async ({ ui, product }) => {
    const login = await product.addUser("device");
    await ui.open("rules");
    await ui.press("Add rule");
    await ui.fill({
      "Topic filter": "old/#",
      "Regular expression": "^old/(.+$",
      "New topic": "new/$1",
    });
    await ui.press("Save");
    assert.match(await ui.problem("Regular expression"), /position/);
    await ui.fill({ "Regular expression": "^old/(.+)$", "Try a topic": "old/lamp" });
    await ui.shows("Rewrite rule 1 turns it into new/lamp");
    await ui.save();

    await ui.follow("Auto-subscribe");
    await ui.shows("With %c/commands/#");
    await ui.press("Add rule");
    await ui.fill({ "Topic filter": "new/%c" });
    await ui.save();

    await ui.follow("Topic limits");
    await ui.shows("No limits.");
    await ui.press("Add rule");
    await ui.fill({
      "Topic filter": "debug/#",
      "Messages per second": "0.001",
      "Message burst": "1",
    });
    await ui.save();

    const lamp = await product.connect({ ...login, clientId: "lamp" });
    await lamp.send("old/lamp", "renamed");
    assert.equal((await lamp.expect("new/lamp")).text, "renamed");
    await lamp.send("debug/a", "1");
    await assert.rejects(lamp.send("debug/a", "2"), { code: 0x97 });
  },
);

scenario("delayed messages are cancelled singly and all at once", {}, async ({ ui, product }) => {
  const device = await product.connect(await product.addUser("device"));
  for (const topic of ["a", "b", "c"]) await device.send(`$delayed/7290/${topic}`, "later");
  const waiting = async () =>
    (await product.api("GET", "delayed")).items.map(({ topic }) => topic).sort();
  await ui.open("rules/delayed");
  await ui.shows(/^2 hr/);
  await ui.press("Cancel the message to b");
  await ui.confirm("Do not deliver");
  assert.deepEqual(await waiting(), ["a", "c"]);
  await ui.press("Cancel all");
  await ui.shows("Cancel 2 delayed messages?");
  await ui.picture("cancel-all");
  await device.send("$delayed/7290/uncounted", "later");
  await ui.confirm("Do not deliver");
  assert.deepEqual(await waiting(), ["uncounted"]);
});

scenario(
  "unsaved changes are given up only when that is confirmed",
  {},
  async ({ ui, page, product }) => {
    await product.addUser("device");
    await ui.open("users");
    await ui.follow("device");
    await ui.press("Own branch");
    await page.evaluate(() => history.back());
    await ui.confirm("Leave");
    await ui.shows("1 in all");
    assert.deepEqual((await product.api("GET", "users/device")).acl, [rule("#")]);

    // Whoever has agreed to delete the user is not asked about its edits as well.
    await ui.follow("device");
    await ui.press("Own branch");
    await ui.press("Delete");
    await ui.confirm("Delete");
    await ui.shows("No users yet");
  },
);

scenario("the names of deleted users are listed, and forgotten", {}, async ({ ui, product }) => {
  const remembered = async () =>
    (await product.api("GET", "deleted-users")).items.map(({ username }) => username);
  for (const name of ["first", "second"]) {
    await product.addUser(name);
    await product.api("DELETE", `users/${name}`);
  }
  await ui.open("users");
  await ui.shows("Deleted users");
  await ui.picture("deleted-users");
  assert.deepEqual(await ui.barriers(), []);
  await ui.page.getByRole("row", { name: "first" }).getByRole("button", { name: "Forget" }).click();
  await ui.confirm("Forget");
  assert.deepEqual(await remembered(), ["second"]);
  await ui.press("Forget all");
  await ui.confirm("Forget");
  await ui.lacks("Deleted users");
  assert.deepEqual(await remembered(), []);
});
