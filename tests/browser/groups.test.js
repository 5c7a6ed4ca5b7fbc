// Groups, attributes, the old password, and users from CSV.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { scenario } from "./support/dashboard.js";
import { rule } from "./support/product.js";

const NOT_AUTHORIZED = { code: 0x87 };
const TENANTS_BRANCH = ["$", "{tenant}/#"].join("");

scenario("a user gets rights from a group, by its attributes", {}, async ({ ui, product }) => {
  await ui.open("groups?new=1");
  await ui.fill({ Name: "meters" });
  await ui.press("Add rule");
  await ui.fill({ "Topic filter": TENANTS_BRANCH });
  await ui.press("Add pattern");
  await ui.fill({ Pattern: "$u" });
  await ui.picture("new-group");
  await ui.press("Create");
  await ui.shows("Members");

  await ui.open("users?new=1");
  await ui.fill({ "User name": "m1", Password: "first-password" });
  await ui.press("Add to a group");
  await ui.press("Add");
  await ui.fill({ Group: "meters", Name: "tenant", Value: "acme", "Try a topic": "acme/x" });
  await ui.shows("Rule 1 of the group “meters” decides");
  assert.deepEqual(await ui.barriers(), []);
  await ui.press("Create user");
  await ui.shows("-i m1 -t acme/test");
  await ui.confirm("Done");
  await ui.picture("users-in-groups");
  const login = { username: "m1", password: "first-password", clientId: "m1" };
  const meter = await product.connect(login);
  await assert.rejects(meter.send("other/x", ""), NOT_AUTHORIZED);

  await ui.follow("m1");
  await ui.fill({ "New password": "second-password" });
  await ui.field("Keep the old password").selectOption("3600");
  await ui.save();
  await ui.shows("The old password works too");
  await ui.picture("user-in-group");
  await meter.send("acme/x", "");

  await ui.fill({ Name: "site" });
  await ui.save();
  assert.deepEqual((await product.api("GET", "users/m1")).attributes, { site: "acme" });
  await ui.press("End the old password");
  await ui.confirm("End the old password");
  await assert.rejects(product.connect(login));
});

scenario(
  "a CSV file is previewed and imported, and its passwords are downloaded",
  { provokes: /status of 400/ },
  async ({ ui, page, product }) => {
    await product.api("POST", "groups", { name: "meters", acl: [rule(TENANTS_BRANCH)] });
    const choose = async (text) => {
      const file = { name: "fleet.csv", mimeType: "text/csv", buffer: Buffer.from(text) };
      await ui.field("CSV file").last().setInputFiles(file);
      await ui.press("Preview");
    };
    await ui.open("users");
    await ui.follow("Import CSV");
    await choose("username;groups\nm1;metres\n");
    await ui.shows('Row 2: groups: there is no group "metres"');
    await choose("username;password;groups;tenant\nm1;;meters;acme\nm2;long-enough;;\n");
    await ui.shows("Nothing has changed yet");
    await ui.press("Import");
    await ui.confirm("Import");
    await ui.shows("Imported.");
    await ui.picture("csv-imported");

    await ui.follow("Groups");
    await ui.shows("have not been downloaded");
    await ui.confirm("Cancel");
    const [file] = await Promise.all([
      page.waitForEvent("download"),
      ui.press("Download passwords"),
    ]);
    const [, password] = /"m1";(\w+)/.exec(await readFile(await file.path(), "utf8"));
    await (await product.connect({ username: "m1", password })).send("acme/x", "");
    await ui.follow("Groups");
    await ui.follow("1");
    await ui.shows("Group: meters");
    await ui.lacks("m2");
  },
);
