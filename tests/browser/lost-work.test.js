// Hasty hands and a slow server lose nothing.

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";
import { rule } from "./support/product.js";

/** The second click of a double click, on a button that the first has put under the pointer. */
async function secondClick(page, name) {
  await page.getByRole("dialog").getByRole("button", { name, exact: true }).hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

scenario("a secret outlasts a double click and a second Enter", {}, async (context) => {
  const { ui, page, product } = context;
  const staysOpen = async (text) => {
    await ui.shows(text);
    await page.keyboard.press("Enter");
    await secondClick(page, "Done");
    await secondClick(page, "Close");
    await ui.shows(text);
    await ui.confirm("Done");
  };
  await ui.open("settings/api");
  await ui.press("New token");
  await ui.fill({ Name: "script" });
  await page.getByRole("button", { name: "Create", exact: true }).dblclick();
  await staysOpen("Copy the token now");
  assert.equal((await product.api("GET", "tokens")).total, 1);

  await ui.open("users?new=1");
  await ui.press("Generate a password", "checkbox");
  await ui.fill({ "User name": "pump" });
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await staysOpen("Copy the password now");
});

scenario("a double click or two Enters remove one rule", {}, async ({ ui, page, product }) => {
  const rules = ["a", "b", "c", "d"].map((filter) => rule(filter));
  await product.addUser("device", rules);
  const remove = page.getByRole("button", { name: "Remove row 1" });
  await ui.open("users/device");
  await remove.dblclick();
  await remove.press("Enter");
  await page.keyboard.press("Enter");
  await ui.save();
  assert.deepEqual((await product.api("GET", "users/device")).acl, rules.slice(2));
});

scenario("what is typed during a slow save stays", {}, async ({ ui, product }) => {
  const stored = async () => {
    const { host, from } = (await product.api("GET", "settings")).smtp;
    return [host, from];
  };
  await ui.open("settings/alerts");
  await ui.fill({ "SMTP server": "mail.invalid", Sender: "first@example.com" });
  await ui.toasts("Saved", () =>
    product.whileHung("adminsrv", async () => {
      await ui.sent(() => ui.press("Save"));
      await ui.fill({ Sender: "second@example.com" });
    }),
  );
  assert.equal(await ui.field("Sender").inputValue(), "second@example.com");
  assert.deepEqual(await stored(), ["mail.invalid", "first@example.com"]);
  await ui.save();
  assert.deepEqual(await stored(), ["mail.invalid", "second@example.com"]);
});

scenario(
  "logging out asks about unsaved changes",
  { provokes: /status of 401/ },
  async ({ ui }) => {
    await ui.open("settings/alerts");
    await ui.fill({ "SMTP server": "mail.invalid" });
    await ui.press("Log out");
    await ui.shows("Leave without saving?");
    await ui.confirm("Cancel");
    assert.equal(await ui.field("SMTP server").inputValue(), "mail.invalid");
    await ui.press("Log out");
    await ui.confirm("Leave");
    await ui.shows("Use the administrator’s account");
  },
);

scenario("a packet limit that locks devices out is asked about", {}, async ({ ui, product }) => {
  const limit = async () => (await product.api("GET", "settings")).broker.maxPacketSize;
  const before = await limit();
  await ui.open("settings");
  await ui.fill({ "Largest packet, bytes": "1" });
  await ui.press("Save");
  await ui.shows(/Limit packets to 1\sB\?/);
  await ui.picture("small-packets");
  await ui.confirm("Cancel");
  assert.equal(await limit(), before);
  await ui.press("Save");
  await ui.confirm("Save");
  await ui.lacks("Unsaved changes");
  assert.equal(await limit(), 1);
});
