// The pages state only what is so, and stop stating it when it no longer is.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { scenario } from "./support/dashboard.js";
import { rule } from "./support/product.js";
import { until } from "./support/wait.js";

const run = promisify(execFile);
const OUTAGE = { provokes: /status of 503/ };

const KEPT = { clean: false, properties: { sessionExpiryInterval: 600 } };

scenario(
  "Trace and the publish form tell what each queue does",
  { provokes: /status of 404/ },
  async ({ ui, product }) => {
    const broker = { maxQueuedMessages: 1, queueOverflow: "dropNewest" };
    await product.api("PATCH", "settings", { broker });
    const login = await product.addUser("lamp", [rule("lamp/#", "read")]);
    await product.connect({ ...login, clientId: "near" }, "lamp/set");
    await (await product.connect({ ...login, ...KEPT, clientId: "away" }, "lamp/#")).endAsync();
    await (
      await product.connect({ ...(await product.addUser("hub")), clientId: "gone" })
    ).endAsync();

    await ui.open("topics/watch");
    await ui.fill({ Topic: "lamp/set" });
    await ui.choose("QoS", "1");
    await ui.press("Publish");
    await ui.shows("Sent to 1 subscriber. Queued for 1 subscriber.");
    await ui.press("Publish");
    await ui.shows(/Sent to 1 subscriber. Dropped for 1 subscriber: .*queue was full/);
    await ui.picture("publish");

    await ui.follow("Trace");
    await ui.fill({ "Try a topic": "lamp/set", "User name": "lamp" });
    await ui.shows("None of them gets the message, as it is denied.");
    await ui.shows(/QoS 0/);
    await ui.fill({ "User name": "", "Client id": "gone" });
    await ui.choose("QoS", "1");
    await ui.shows("This client has left. Tried as hub");
    await ui.shows(/queue was full/);
    await ui.picture("trace");
    await product.api("POST", "bans", { kind: "clientId", value: "near" });
    await ui.fill({ "Client id": "near" });
    await ui.shows(/banned/);
    await ui.fill({ "Client id": "never" });
    await ui.shows("No client with this id is known.");
  },
);

scenario(
  "Shared access tries what is on the page, and names a hidden field",
  { provokes: /status of 400/ },
  async ({ ui, page, product }) => {
    await product.api("PATCH", "settings", { broker: { sharedAcl: [rule("news")] } });
    await product.addUser("device", [rule("news", "write", false)]);
    const trial = page.locator(".trial").first();
    const says = (text) => trial.getByText(text).waitFor();
    await ui.open("settings/access");
    await trial.getByLabel("Try a topic").fill("news");
    await says("Shared rule 1 decides");
    await trial.getByLabel("User name").fill("device");
    await says(/^Rule 1 decides/);
    await trial.getByLabel("User name").fill("");
    await ui.press("Remove row 1");
    await says("No rule matches");
    const anonymous = page.getByRole("checkbox").first();
    await anonymous.check();
    await page.getByRole("button", { name: "Add rule" }).last().click();
    await ui.fill({ "Topic filter": "#" });
    await says("Rule 1 for anonymous clients decides");
    await ui.picture("shared-access");

    await page.getByPlaceholder("127.0.0.1, 10.0.0.0/8").fill("nonsense");
    await anonymous.uncheck();
    await ui.press("Save");
    await ui.shows("which another choice now hides");
    await ui.lacks("anonymousFrom");
    await ui.picture("hidden-field");
  },
);

scenario(
  "the server's errors are in the page's language",
  { provokes: /status of 40[09]/, browser: { locale: "ja-JP" } },
  async ({ ui, page, product }) => {
    await product.addUser("pump");
    const refuses = async (name, password, problem) => {
      await page.locator("main input").first().fill(name);
      await page.locator("main input[type=password]").fill(password);
      await page.keyboard.press("Enter");
      await page.locator(".field-error", { hasText: problem }).waitFor();
    };
    await ui.open("users?new=1");
    await refuses("valve", "short", "8 文字以上にしてください。");
    await refuses("pump", "long enough", "「pump」はすでにあります。");
    await ui.picture("japanese-error");
  },
);

scenario("a 401 is not called a working source", {}, async ({ ui, t }) => {
  const service = createServer((_, reply) => reply.writeHead(401).end()).listen(0, "127.0.0.1");
  t.after(() => service.close());
  await once(service, "listening");
  await ui.open("settings/auth");
  await ui.press(/^HTTP/, "radio");
  await ui.fill({ URL: `http://127.0.0.1:${service.address().port}/` });
  await ui.press("Test");
  await ui.shows("This does not show that the source works");
  await ui.picture("doubt");
});

scenario(
  "a trial knows who cannot log in, and names a bad rule by its number",
  { provokes: /status of 400/ },
  async ({ ui, product }) => {
    await product.addUser("device");
    await ui.open("users/device");
    await ui.fill({ "Try a topic": "a" });
    await ui.shows("Allowed");
    await ui.press("Enabled", "checkbox");
    await ui.shows("The user is disabled.");
    await ui.lacks("Allowed");
    await ui.press("Add rule");
    await ui.fill({ "Topic filter": "a/#/b" });
    await ui.shows("Rule 2 cannot be tried");
    await ui.lacks("acl[1]");
  },
);

scenario("a verdict goes when its question changes", {}, async ({ ui, product }) => {
  await ui.open("topics/watch");
  await ui.fill({ Topic: "a" });
  await ui.press("Publish");
  await ui.shows("Published.");
  await ui.fill({ Topic: "b" });
  await ui.lacks("Published.");

  const { username, password } = await product.addUser("device");
  await ui.open("settings/auth");
  await ui.fill({ "User name": username, Password: password });
  await ui.press("Test");
  await ui.shows("This login would be let in");
  await ui.fill({ Password: "another" });
  await ui.lacks("This login would be let in");
});

scenario("a new user's command delivers, or says why not", {}, async ({ ui, page, product }) => {
  const create = async (name, filter, access = "Read and write") => {
    await ui.open("users?new=1");
    await ui.press("Generate a password", "checkbox");
    await ui.press("Add rule");
    await ui.fill({ "User name": name, "Topic filter": filter });
    await ui.choose("Access", access);
    await ui.press("Create user");
    return page.getByRole("dialog").getByText("mosquitto_pub").innerText();
  };
  const close = async () => {
    await ui.confirm("Done");
    await ui.shows("in all");
  };
  const watcher = await product.connect(await product.addUser("watcher"), "#");
  await run("sh", ["-c", await create("by-id", "devices/$c/#")]);
  assert.equal((await watcher.expect("devices/test/test")).text, "hello");
  await close();

  await create("reader", "news/#", "Read");
  await ui.shows("Give it a rule that allows writing.");
  await close();

  await create("hall/lamp", "$u/#");
  await ui.shows("A rule with $u allows nothing for a name that holds /");
  await ui.picture("command");
});

scenario("a ban tells its end, and lifting it promises nothing", {}, async ({ ui, product }) => {
  const until = new Date(Date.now() + 36.5 * 3_600_000);
  await product.api("POST", "bans", { kind: "clientId", value: "pump", until });
  await ui.open("bans");
  await ui.shows("In 1 day 12 hr");
  await ui.press("Lift");
  await ui.shows("Any other ban that matches it still will.");
  await ui.picture("lift");
});

scenario(
  "Delete all takes the $ topics that the list shows, and no more than it counted",
  {},
  async ({ ui, product }) => {
    const retain = (topic) => product.api("POST", "publish", { topic, payload: "1", retain: true });
    await retain("a");
    await retain("$vendor/state");
    await ui.open("topics/retained");
    await ui.press("Delete all");
    await ui.shows("Delete 2 retained messages?");
    await ui.picture("delete-all");
    await retain("later");
    await ui.toasts("Deleted: 2", () => ui.confirm("Delete"));
    await ui.picture("deleted");
    const { items } = await product.api("GET", "retained");
    assert.deepEqual(
      items.filter(({ topic }) => !topic.startsWith("$SYS/")).map(({ topic }) => topic),
      ["later"],
    );
  },
);

scenario("the tree forgets values that a pause has outdated", {}, async ({ ui, product }) => {
  const device = await product.connect(await product.addUser("device"));
  await ui.open("topics");
  await ui.shows(/^Live$/);
  await device.send("door", "was open", { retain: true });
  await ui.shows("was open");
  await ui.press("Pause");
  await ui.shows("Paused");
  await device.send("door", "is shut", { retain: true });
  await ui.press("Resume");
  await ui.shows("is shut");
  await ui.lacks("was open");
});

scenario("an offline client keeps its counts", {}, async ({ ui, page, product }) => {
  const kept = { ...KEPT, clientId: "pump" };
  const pump = await product.connect({ ...(await product.addUser("device")), ...kept });
  await pump.send("a", "1");
  await pump.endAsync();
  await ui.open("clients/pump");
  await ui.shows(/^Offline$/);
  const published = page.locator(".stat", { hasText: "Published by it" }).locator("strong");
  assert.equal(await published.innerText(), "1");
  await ui.picture("offline");
});

scenario(
  "lost messages are found by each topic, with their true reason",
  { provokes: /status of 404/ },
  async (context) => {
    const { ui, page, product } = context;
    const broker = { maxQueuedMessages: 1, queueOverflow: "dropNewest" };
    await product.api("PATCH", "settings", { broker });
    const login = await product.addUser("plant");
    await (await product.connect({ ...login, ...KEPT, clientId: "logger" }, "plant/#")).endAsync();
    const sensor = await product.connect(login);
    for (const name of ["queued", "temp", "alarm", "temp", "alarm", "temp"])
      await sensor.send(`plant/${name}`, "1");
    const events = page.locator(".events li");
    const isTheOnly = (pattern) =>
      until(async () => {
        const shown = await events.allInnerTexts();
        return shown.length === 1 && pattern.test(shown[0]);
      });

    await ui.open("events?type=dropped");
    await ui.fill({ "Search events": "plant/alarm" });
    await isTheOnly(/queue was full.*×2.*plant\/alarm/s);
    await ui.fill({ "Search events": "plant/temp" });
    await isTheOnly(/queue was full.*×3.*plant\/temp/s);

    await ui.open("clients/logger");
    await ui.press("Erase session");
    await ui.confirm("Erase session");
    await events.filter({ hasText: /Dropped.*An administrator erased the session/ }).waitFor();
    await ui.lacks("An administrator disconnected the client");
    await ui.picture("erased");
  },
);

scenario(
  "a burst of messages fades from the rate, and is not gone at once",
  {},
  async (context) => {
    const { ui, page, product } = context;
    const device = await product.connect(await product.addUser("device"));
    const figure = page.locator(".stat", { hasText: "Messages in/s" }).locator("strong");
    const rate = async () => Number(await figure.innerText());
    await ui.open();
    await until(async () => (await rate()) === 0);
    await Promise.all(Array.from({ length: 150 }, () => device.send("meter", "1")));

    await until(rate);

    // The figure is renewed every 2 seconds, so by then it has been through a quiet interval.
    const uptime = async () => (await product.api("GET", "stats")).broker.uptimeSeconds;
    const quiet = (await uptime()) + 5;
    await until(async () => (await uptime()) >= quiet);
    await until(async () => (await rate()) <= 150 / 5);
    assert.ok((await rate()) > 0);
  },
);

scenario("a merge names the rules that it brings back, and they apply", {}, async (context) => {
  const { ui, page, product } = context;
  const rewrite = (destination) => ({ filter: "old/#", regex: "^old/(.+)$", destination });
  const limit = (filter) => ({ filter, messagesPerSecond: 100 });
  await product.api("PUT", "rules/rewrite", [rewrite("exported/$1")]);
  await product.api("PUT", "rules/limits", [limit("a/b"), limit("a/#")]);
  const buffer = Buffer.from(JSON.stringify(await product.api("GET", "export")));
  await product.api("PUT", "rules/rewrite", [rewrite("edited/$1")]);
  await product.api("PUT", "rules/limits", [limit("a/#")]);

  await ui.open("settings/transfer");
  await ui.field("Exported file").setInputFiles({ name: "a.json", mimeType: "text/plain", buffer });
  await ui.press("Preview");
  await page.getByRole("row", { name: "Rules 1 1 0 1" }).waitFor();
  await ui.shows(/Rules · Added\s*limits: a\/b\s*Rules · Changed\s*rewrite: old\/#/);
  await ui.picture("merge");
  await ui.press("Import");
  await ui.confirm("Import");
  await ui.shows("Imported.");

  await ui.open("rules");
  await ui.fill({ "Try a topic": "old/lamp" });
  await ui.shows("Rewrite rule 1 turns it into exported/lamp");
  await ui.open("rules/limits");
  assert.equal(await ui.field("Topic filter").first().inputValue(), "a/b");
});

scenario("nothing outlasts an outage of brokerd", OUTAGE, async ({ ui, page, product }) => {
  await product.connect({ ...(await product.addUser("device")), clientId: "pump" });
  await ui.open("clients/pump");
  await ui.shows("The client connected.");
  await ui.shows("Disconnect");
  await product.stop("brokerd", "SIGKILL");
  await ui.shows("Waiting for the broker");
  assert.equal(await page.locator("main .badge.dot").count(), 0);

  await ui.open("topics/trace");
  await ui.fill({ "Try a topic": "a", "User name": "device" });
  await page.locator(".trial .notice.warn").waitFor();
  await product.start("brokerd");
  await ui.shows("Allowed");

  const visits = page.waitForResponse(/events\?type=connected/);
  await ui.follow("Overview");
  await visits;
  await page.locator("canvas").first().waitFor();
  assert.equal(await page.getByText("No device has connected yet").count(), 0);
});

scenario("a hung server is not called running", {}, async ({ ui, page, product }) => {
  await page.clock.install();
  await ui.open("events");
  await ui.shows("Broker running");
  await ui.shows(/^Live$/);
  await product.whileHung("adminsrv", async () => {
    await until(async () => {
      await page.clock.fastForward(5000);
      return page.getByText("The dashboard cannot reach its server").isVisible();
    });
    await ui.lacks("Broker running");
    await ui.lacks(/^Live$/);
    await ui.picture("hung");
  });
  await ui.shows("Broker running");
  await ui.shows(/^Live$/);
});

scenario("30 days of history are charted as hourly means", {}, async ({ ui, page, product }) => {
  // A point every five minutes, of 10 and 30 in turn, up to an hour ago.
  const history = `
    WITH RECURSIVE steps(n) AS (
      SELECT unixepoch() / 300 - 30 * 288 UNION ALL
      SELECT n + 1 FROM steps WHERE n < unixepoch() / 300 - 12)
    INSERT INTO history (time, messagesReceived) SELECT n * 300, 10 + n % 2 * 20 FROM steps`;
  await product.stop("adminsrv");
  await run("sqlite3", [join(product.dir, "data/admin.db"), history]);
  await product.start("adminsrv");

  const chart = page.locator("figure").first();
  const pointAt = async (share, expected) =>
    until(async () => {
      const plot = chart.locator(".u-over");
      await plot.hover({ position: { x: share * (await plot.boundingBox()).width, y: 20 } });
      return expected.test(await chart.locator(".u-value").nth(1).innerText());
    });
  await ui.open("?range=30d");
  for (const share of [0.05, 0.5, 0.97]) await pointAt(share, /^20$/);
  await ui.picture("history");
  await ui.open("?range=24h");
  await pointAt(0.5, /^[13]0$/);
});
