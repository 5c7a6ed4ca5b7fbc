// Two tabs, or a tab and a script, change the same thing. Nothing is lost without a word.

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";
import { freePorts, rule } from "./support/product.js";

const STALE = { provokes: /status of 412/ };
const CONFLICT = "Not saved: this was changed elsewhere";

async function addBridge(product) {
  const [closed] = await freePorts(1);
  const rules = [{ filter: "up/#", direction: "out", qos: 1 }];
  await product.api("POST", "bridges", { name: "cloud", address: `127.0.0.1:${closed}`, rules });
}

scenario("an older tab keeps a deny rule saved in another", STALE, async ({ ui, product }) => {
  const login = await product.addUser("device", [rule("a/#")]);
  const stored = async () => (await product.api("GET", "users/device")).acl;
  const deny = rule("a/secret", "readwrite", false);
  await ui.open("users/device");
  await ui.press("Own branch");

  const other = await ui.newTab("users/device");
  await other.press("Add rule");
  await other.fill({ "Topic filter": deny.filter });
  await other.choose("Decision", "Deny");
  await other.page.getByRole("button", { name: "Move rule 2:" }).press("Home");
  await other.save();

  await ui.press("Save");
  await ui.shows(CONFLICT);
  await ui.shows("added “Topic filter: a/secret · Access: Read and write · Decision: Deny”");
  assert.deepEqual(await stored(), [deny, rule("a/#")]);
  assert.deepEqual(await ui.barriers(), []);
  await ui.picture("conflict");

  await ui.save();
  await ui.lacks(CONFLICT);
  assert.deepEqual(await stored(), [deny, rule("a/#"), rule("$u/#")]);
  await assert.rejects((await product.connect(login)).send("a/secret", "1"), { code: 0x87 });

  // The save's own reply is the next one's starting point.
  await ui.press("Remove row 2");
  await ui.save();
  assert.deepEqual(await stored(), [deny, rule("$u/#")]);
});

scenario("an older tab deletes no rules", STALE, async ({ ui, product }) => {
  const filters = async () => (await product.api("GET", "rules/limits")).map((r) => r.filter);
  await ui.open("rules/limits");
  await ui.press("Add rule");
  await ui.fill({ "Topic filter": "mine/#" });

  const other = await ui.newTab("rules/limits");
  await other.press("Add rule");
  await other.fill({ "Topic filter": "theirs/#" });
  await other.save();

  await ui.press("Save");
  await ui.shows("Topic limits: added “Topic filter: theirs/#");
  assert.deepEqual(await filters(), ["theirs/#"]);
  await ui.save();
  assert.deepEqual(await filters(), ["theirs/#", "mine/#"]);
});

scenario("an older tab leaves a disabled bridge off", STALE, async ({ ui, product }) => {
  await addBridge(product);
  await ui.open("settings/bridges/cloud");
  await ui.fill({ "Prefix there": "site/" });

  const other = await ui.newTab("settings/bridges");
  await other.press("Enable cloud", "switch");
  await other.shows(/^Disabled$/);

  await ui.press("Save");
  await ui.shows("Enabled: was on, now off");
  await ui.save();
  const { enabled, rules } = await product.api("GET", "bridges/cloud");
  assert.deepEqual([enabled, rules[0].remotePrefix], [false, "site/"]);
});

scenario("an older tab does not undo a new source of logins", STALE, async ({ ui, product }) => {
  const secret = "a secret of at least thirty-two bytes";
  const source = (more) => ({ backend: "jwt", jwt: { algorithm: "HS256", secret, ...more } });
  const save = async () => {
    await ui.press("Save");
    await ui.confirm("Switch");
  };
  await product.api("PUT", "settings/auth", source());
  await ui.open("settings/auth");
  await ui.fill({ "Audience (aud)": "plant" });
  await product.api("PUT", "settings/auth", source({ issuer: "sso" }));
  await save();
  await ui.shows("Issuer (iss): was –, now sso");
  await save();
  await ui.lacks("Unsaved changes");
  const { jwt } = await product.api("GET", "settings/auth");
  assert.deepEqual([jwt.issuer, jwt.audience], ["sso", "plant"]);
});

scenario("only the settings that a page shows can conflict", STALE, async ({ ui, product }) => {
  const shared = async () => (await product.api("GET", "settings")).broker.sharedAcl;
  const deny = rule("keys/#", "readwrite", false);
  await ui.open("settings/access");
  await ui.press("Own branch");
  await product.api("PATCH", "settings", { broker: { maxTopicLevels: 7 } });
  await ui.save();

  await ui.press("Remove row 1");
  await product.api("PATCH", "settings", { broker: { sharedAcl: [deny, rule("$u/#")] } });
  await ui.press("Save");
  await ui.shows("Rules for everyone: added “Topic filter: keys/#");
  await ui.save();
  assert.deepEqual(await shared(), [deny]);
  assert.equal((await product.api("GET", "settings")).broker.maxTopicLevels, 7);
});

scenario("a list deletes only what it showed", STALE, async ({ ui, product }) => {
  await product.addUser("device");
  await ui.open("users");
  await ui.press("Delete device");
  await product.api("PATCH", "users/device", { acl: [rule("new/#")] });
  await ui.press("Delete");
  await ui.shows("Nothing was done");
  assert.equal((await product.api("GET", "users")).total, 1);
});

scenario("a replace import applies only what was previewed", STALE, async (context) => {
  const { ui, page, product } = context;
  const names = async () => (await product.api("GET", "users")).items.map((u) => u.username);
  const apply = async () => {
    await ui.press("Import");
    await ui.confirm("Import");
  };
  await product.addUser("device");
  const buffer = Buffer.from(JSON.stringify(await product.api("GET", "export")));
  await ui.open("settings/transfer");
  await ui.field("Exported file").setInputFiles({ name: "a.json", mimeType: "text/plain", buffer });
  await ui.choose("How to import", "Replace everything");
  await ui.press("Preview");
  await page.getByRole("row", { name: "Users 0 0 0 1" }).waitFor();

  await product.addUser("newcomer");
  await apply();
  await ui.shows("Nothing was imported");
  await page.getByRole("row", { name: "Users 0 0 1 1" }).waitFor();
  assert.deepEqual(await names(), ["device", "newcomer"]);
  await ui.picture("import-outdated");

  await apply();
  await ui.shows("Imported.");
  assert.deepEqual(await names(), ["device"]);
});
