// The pages that show what goes through the broker.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { scenario } from "./support/dashboard.js";
import { rule } from "./support/product.js";
import { until } from "./support/wait.js";

const BANNED = 0x8a;
const KEPT = { clean: false, properties: { sessionExpiryInterval: 600 } };

scenario(
  "clients are found, explained, disconnected, erased and banned",
  { provokes: /status of 404/ },
  async ({ ui, page, product }) => {
    await product.api("PATCH", "settings", { broker: { maxQueuedMessages: 2 } });
    const login = await product.addUser("fleet");
    const pump = await product.connect({ ...login, ...KEPT, clientId: "plant/pump 1" }, "orders/#");
    const valve = await product.connect({ ...login, clientId: "valve" });

    await ui.open("clients");
    await ui.shows("valve");
    await ui.fill({ "Search by client id, user or address": "PUMP" });
    await ui.lacks("valve");
    await ui.follow("plant/pump 1");
    await ui.shows("orders/#");
    await ui.press("Disconnect");
    await ui.confirm("Cancel");
    assert.ok(pump.connected);
    await ui.press("Disconnect");
    await ui.confirm("Disconnect");
    await until(() => !pump.connected);
    await ui.shows("An administrator disconnected the client.");

    for (const order of "abcde") await valve.send("orders/1", order);
    await page
      .getByRole("region", { name: "Dropped messages" })
      .getByText(/queue was full.*3$/)
      .waitFor();
    await ui.open("clients?state=offline");
    await ui.shows("1 in all");
    await ui.follow("plant/pump 1");
    await ui.press("Erase session");
    await ui.confirm("Erase session");
    await ui.shows("has no session");
    assert.equal((await product.api("GET", "clients?state=offline")).total, 0);

    await ui.open("clients/valve");
    await ui.shows("Ends with the connection");
    await ui.press("Ban");
    await ui.choose("Ban by", "Address");
    await ui.choose("Expires", "In 1 hr");
    await ui.confirm("Ban");
    await assert.rejects(product.connect(login), { code: BANNED });
    await ui.follow("Bans");
    await ui.shows("127.0.0.1");
    await ui.press("Lift");
    await ui.confirm("Lift");
    assert.ok((await product.connect(login)).connected);
  },
);

scenario("subscriptions are paged and searched", {}, async ({ ui, page, product }) => {
  const filters = Array.from({ length: 60 }, (_, n) => `meter/${n}/power`);
  await product.connect(await product.addUser("logger"), ...filters);
  const rows = () => page.locator("tbody tr").count();
  await ui.open("subscriptions");
  await until(async () => (await rows()) === 50);
  await ui.press("Next page");
  await until(async () => (await rows()) === 10);
  await ui.fill({ "Search by filter or client id": "meter/7/" });
  await until(async () => (await rows()) === 1);
  await page.reload();
  await ui.shows("meter/7/power");
  assert.equal(await rows(), 1);
});

scenario(
  "the tree shows retained and live values, and deletes after a count",
  {},
  async ({ ui, page, product }) => {
    const device = await product.connect(await product.addUser("device"));
    await device.send("home/lamp", '{"on":true}', { retain: true });
    await device.send("home/camera", Buffer.from([0xff, 0xd8, 0x41]), { retain: true });
    await device.send("garden/soil", "41", { retain: true });
    await device.send("shed/door", "shut", { retain: true });
    const choose = (name) => page.getByRole("button", { name }).click();
    const retained = async () =>
      (await product.api("GET", "retained")).items.map(({ topic }) => topic).sort();

    await ui.open("topics");
    await ui.shows(/^Live$/);
    await device.send("home/motion", "just now");
    await choose(/^home/);
    await ui.shows("just now");
    await choose(/^lamp/);
    assert.equal(await page.locator("pre").innerText(), '{\n  "on": true\n}');
    await choose(/^camera/);
    await ui.shows(/0000\s+ff d8 41/);

    await choose(/^home/);
    await ui.press("Delete branch");
    await ui.shows("Delete 2 retained messages?");
    assert.equal((await retained()).length, 4);
    await ui.confirm("Delete");
    assert.deepEqual(await retained(), ["garden/soil", "shed/door"]);

    await ui.open("topics/retained?q=%2B%2Fsoil");
    await ui.press("Delete these");
    await ui.shows("Delete 1 retained message?");
    await ui.confirm("Delete");
    assert.deepEqual(await retained(), ["shed/door"]);
  },
);

scenario(
  "publishing reaches a subscriber, and tracing names it",
  { provokes: /status of 400/ },
  async ({ ui, product }) => {
    const login = await product.addUser("lamp", [rule("lamp/#")]);
    const lamp = await product.connect({ ...login, clientId: "lamp-1" }, "lamp/set");
    await ui.open("topics/watch");
    await ui.fill({ "Topic filter": "a/#/b" });
    await ui.press("Watch");
    assert.match(await ui.problem("Topic filter"), /#/);

    await ui.fill({ Topic: "lamp/+", Payload: "00 FF" });
    await ui.choose("Typed as", "Hex");
    await ui.choose("QoS", "1");
    await ui.scope.getByText("MQTT 5 properties").click();
    await ui.fill({ "Response topic": "lamp/done" });
    await ui.press("Publish");
    assert.match(await ui.problem("Topic"), /\+|wildcard/);
    await ui.fill({ Topic: "lamp/set" });
    await ui.press("Publish");
    await ui.shows("Sent to 1 subscriber.");
    const { packet } = await lamp.expect("lamp/set");
    assert.deepEqual(
      [packet.payload, packet.qos, packet.properties.responseTopic],
      [Buffer.from([0, 0xff]), 1, "lamp/done"],
    );

    await ui.follow("Trace");
    await ui.fill({ "Try a topic": "lamp/set", "User name": "lamp" });
    await ui.shows("Rule 1 decides: lamp/#");
    await ui.shows("lamp-1");
  },
);

scenario(
  "a watch on a flood stays small, and accounts for every message",
  {},
  async ({ ui, page, product }) => {
    const total = 20_000;
    const device = await product.connect(await product.addUser("device"));
    await ui.open("topics/watch?filter=flood");
    await ui.shows(/^Live$/);
    for (let n = 1; n < total; n++) device.publish("flood", `${n}`);
    await device.send("flood", "last");

    await until(async () => {
      const shown = (await page.locator(".toolbar").innerText()).replaceAll(",", "");
      const count = (pattern) => Number(pattern.exec(shown)?.[1] ?? 0);
      return count(/of (\d+)/) + count(/(\d+) messages/) + count(/(\d+) skipped/) === total;
    });
    assert.ok((await page.locator(".feed li").count()) <= 100);
  },
);

scenario("events show over a slow link while more keep coming", {}, async (context) => {
  const { ui, page, product } = context;
  const LATENCY_MS = 1500;
  await page.route(/\/api\/events\?/, (route) => sleep(LATENCY_MS).then(() => route.continue()));
  await ui.open("events");
  let count = 0;
  await until(async () => {
    await product.addUser(`storm-${count++}`);
    return page.getByText("by ctl").first().isVisible();
  });
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

scenario("events arrive live, in sentences, and are filtered", {}, async ({ ui, product }) => {
  const login = await product.addUser("device", []);
  await ui.open("events");
  await ui.shows("A user was created.");
  await assert.rejects(product.connect({ ...login, password: "mistyped", clientId: "first" }));
  await ui.shows("The password was wrong.");
  await assert.rejects((await product.connect({ ...login, clientId: "second" })).send("a", "1"));
  await ui.shows("The access rules do not let the client publish to this topic.");

  await ui.choose("Kind of event", "Problems only");
  await ui.lacks("A user was created.");
  await ui.fill({ "Client id": "first" });
  await ui.lacks("The access rules do not let");
  await ui.shows("The password was wrong.");
});

scenario(
  "markup in a name, client id, topic and payload stays text",
  {},
  async ({ ui, page, product }) => {
    const markup = (part) => `<img src=x onerror="alert('${part}')"><b>&amp;%2F?`;
    const [username, clientId, topic, payload] = ["user", "id", "topic", "payload"].map(markup);
    const device = await product.connect({ ...(await product.addUser(username)), clientId }, topic);
    await device.send(topic, payload, { retain: true });
    await device.send(`$delayed/600/${topic}`, payload);

    const expectText = async (...texts) => {
      for (const text of texts) await ui.shows(text);
      assert.equal(await page.locator("img, b").count(), 0);
    };
    const views = {
      subscriptions: [clientId, topic],
      [`topics?topic=${encodeURIComponent(topic)}`]: [topic, payload, clientId, username],
      "topics/retained": [topic, payload, clientId],
      "rules/delayed": [topic, payload],
      events: [clientId, username],
      clients: [clientId, username],
    };
    for (const [view, texts] of Object.entries(views)) {
      await ui.open(view);
      await page.reload();
      await expectText(...texts);
    }
    await ui.follow(clientId);
    await expectText(topic, username);
    await ui.follow(username);
    await ui.press("Delete");
    await expectText(`“${username}” is disconnected`);
    await ui.confirm("Cancel");

    await ui.open("topics/watch");
    await ui.shows(/^Live$/);
    await device.send(topic, payload);
    await page.getByRole("button", { name: payload }).click();
    await expectText(topic, payload, clientId);
  },
);

scenario(
  "odd client ids neither break the list nor reach another route",
  {},
  async ({ ui, page, product }) => {
    const login = await product.addUser("device");
    await product.connect({ ...login, clientId: "x".repeat(60_000) });
    await product.connect({ ...login, clientId: ".." });
    await ui.open("clients");
    await ui.shows("2 in all");
    assert.ok((await page.locator("tbody").boundingBox()).height < 150);
    await ui.follow("..");
    await ui.shows("A browser cannot ask for the name");
  },
);
