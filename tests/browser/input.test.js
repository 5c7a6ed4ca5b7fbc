// What forms send: only what was changed, and without the spaces that pasting brings along.

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";
import { rule } from "./support/product.js";

const BANNED = { code: 0x8a };

scenario("settings are sent only if changed", {}, async ({ ui, product }) => {
  await ui.open("settings/alerts");
  await ui.fill({ "SMTP server": "mail.invalid", Sender: "broker@example.com" });
  assert.deepEqual(await ui.sent(() => ui.save()), {
    smtp: { host: "mail.invalid", from: "broker@example.com" },
  });

  await ui.open("settings");
  assert.equal(await ui.field("An acknowledged message survives").inputValue(), "power");
  await ui.fill({
    "Wills wait after a restart, seconds": "0",
    "Time to send CONNECT, seconds": "90",
  });
  const chosen = { connectTimeoutSeconds: 90, willGraceSeconds: 0 };
  assert.deepEqual(await ui.sent(() => ui.save()), { broker: chosen });
  assert.deepEqual((await product.api("GET", "export")).settings.broker, chosen);
  await ui.picture("settings");
});

scenario("a bridge and a source are sent without defaults", {}, async ({ ui, product }) => {
  await ui.open("settings/bridges?new=1");
  await ui.fill({ Name: "cloud", Address: "127.0.0.1:1", "Topic filter": "up/#" });
  await ui.press("Enabled", "checkbox");
  const created = await ui.sent(() => ui.save());
  assert.deepEqual(Object.keys(created).sort(), ["address", "enabled", "name", "rules"]);
  const { protocolVersion, keepAlive, forwardRetain } = await product.api("GET", "bridges/cloud");
  assert.deepEqual([protocolVersion, keepAlive, forwardRetain], [5, 60, true]);

  await ui.follow("cloud");
  await ui.fill({ "Keep-alive": "30" });
  assert.deepEqual(await ui.sent(() => ui.save()), { keepAlive: 30 });

  const secret = "a secret of at least thirty-two bytes";
  await ui.open("settings/auth");
  await ui.press("JWT", "radio");
  await ui.fill({ Secret: secret });
  await ui.press("Save");
  await ui.shows("Clients that would be disconnected");
  assert.deepEqual(await ui.sent(() => ui.confirm("Switch")), {
    backend: "jwt",
    jwt: { algorithm: "HS256", secret },
  });
});

scenario("names and filters are trimmed, passwords and payloads not", {}, async (context) => {
  const { ui, product } = context;
  const login = { username: "pump 1", password: " with spaces " };
  await ui.open("users?new=1");
  await ui.field("User name").pressSequentially(" pump 1\u00a0");
  await ui.press("Add rule");
  await ui.fill({ Password: login.password, "Topic filter": "\u200bplant/# " });
  await ui.press("Create user");
  await ui.confirm("Done");
  assert.deepEqual((await product.api("GET", "users")).items[0].acl, [rule("plant/#")]);
  const pump = await product.connect(login, "plant/a");

  await product.addUser("valve");
  await ui.open("users?q=valve");
  await ui.shows("valve");
  await ui.fill({ "Search users": "pump 1 " });
  await ui.shows("pump 1");

  await ui.open("topics/watch");
  await ui.fill({ Topic: "plant/a ", Payload: " on " });
  await ui.press("Publish");
  assert.equal((await pump.expect("plant/a")).text, " on ");
});

// The page of a banned client goes on asking for it.
const GONE = { provokes: /status of 404/ };

scenario("a pasted ban is trimmed, and one can still be exact", GONE, async ({ ui, product }) => {
  const login = await product.addUser("fleet");
  const connect = (clientId) => product.connect({ ...login, clientId });
  await ui.open("bans");
  await ui.press("New ban");
  await ui.fill({ "Client id": "pasted " });
  await ui.confirm("Ban");
  await assert.rejects(connect("pasted"), BANNED);

  await ui.press("New ban");
  await ui.fill({ "Client id": "typed " });
  await ui.press("Keep spaces at its start and end", "checkbox");
  await ui.picture("ban");
  await ui.confirm("Ban");
  await assert.rejects(connect("typed "), BANNED);
  await connect("typed");
  await ui.shows("“typed ”");

  await connect("odd ");
  await ui.open("clients/odd%20");
  await ui.shows("Ends with the connection");
  await ui.press("Ban");
  await ui.confirm("Ban");
  await assert.rejects(connect("odd "), BANNED);
  await connect("odd");
});
