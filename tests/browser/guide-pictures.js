// Renews the pictures of the tutorial and the guides: ELX_BIN=DIR node guide-pictures.js

import { execFileSync } from "node:child_process";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { findProgram, scenario } from "./support/dashboard.js";
import { startNats } from "./support/nats.js";
import { ADMIN, rule } from "./support/product.js";

const READINGS = 90;

function picture(name, height, body) {
  const path = fileURLToPath(new URL(`../../docs/images/${name}.png`, import.meta.url));
  const browser = { viewport: { width: 1280, height } };
  scenario(`${name}.png`, { browser }, async (context) => {
    await body(context);
    await context.page.mouse.move(0, 0);
    await context.page.screenshot({ path });
    execFileSync(findProgram("pngquant"), ["--force", "--strip", "--output", path, path]);
  });
}

picture("events", 480, async ({ ui, product }) => {
  const login = await product.addUser("sensor-42", [rule("$u/#")]);
  const sensor = await product.connect({ ...login, clientId: "sensor-42", protocolVersion: 4 });
  await sensor.send("sensor42/temp", "40");
  await sensor.endAsync();
  await ui.open("events");
  await ui.shows("sensor42/temp");
});

picture("group", 790, async ({ ui, product }) => {
  await product.api("POST", "groups", {
    name: "meters",
    acl: [rule(`\${tenant}/commands/$u/#`, "read"), rule(`\${tenant}/meters/$u/#`, "write")],
    clientIds: ["$u"],
  });
  for (const [username, tenant] of [
    ["meter-1", "acme"],
    ["meter-2", "acme"],
    ["meter-3", "birch"],
  ])
    await product.api("POST", "users", {
      username,
      generatePassword: true,
      groups: ["meters"],
      attributes: { tenant },
    });
  await ui.open("groups");
  await ui.follow("meters");
  await ui.shows("Members · 3");
});

picture("sinks", 840, async ({ ui, page }) => {
  await ui.open("sinks");
  await ui.follow("New sink");
  await ui.fill({
    Name: "readings",
    SQL: `SELECT id, time, topic(2) AS room,
  payload.temp AS temp,
  payload.humidity AS humidity
FROM "room/+"`,
    Payload: '{"temp": 21.5, "humidity": 40}',
    Table: "readings",
  });
  await ui.field("Topic").first().fill("room/hall");
  await page.getByRole("region", { name: "Result" }).getByText("40", { exact: true }).waitFor();
  await page.evaluate(() => scrollTo(0, 0));
});

picture("history", 790, async ({ ui, page, product }) => {
  await product.api("PUT", "rules/history", [{ filter: "zigbee2mqtt/+", keepSeconds: 2_592_000 }]);
  const zigbee = await product.connect(await product.addUser("zigbee2mqtt"));
  await zigbee.send("zigbee2mqtt/door", '{"contact":true}');
  for (let step = 0; step < READINGS; step++) {
    const temperature = Number((21 + Math.sin(step / 15) + step / 60).toFixed(1));
    await zigbee.send("zigbee2mqtt/hall", JSON.stringify({ temperature }));
    await pause(1000);
  }
  await ui.open("topics?topic=zigbee2mqtt%2Fhall");
  const card = page.getByRole("region", { name: "Past values" });
  await card.getByText("All", { exact: true }).click();
  await card.locator("canvas").waitFor();
  await card.getByText('"temperature"').first().waitFor();
  // The chart is drawn again for the new range, which nothing on the page announces.
  await pause(1000);
});

picture("cluster", 720, async ({ ui, page, install, t }) => {
  const nodes = [];
  for (const [index, url] of (await startNats(t)).entries())
    nodes.push(await install({ cluster: { url, node: `node${index + 1}` } }));
  await nodes[0].api("PATCH", "settings", { broker: { durability: "crash" } });
  const login = await nodes[0].addUser("sensor-42");
  await nodes[2].connect(login, "sensor-42/#");
  await (await nodes[1].connect(login)).send("sensor-42/temp", "21.5");
  await page.context().request.post(`${nodes[0].url}api/login`, { data: ADMIN });
  await pause(2000); // for the heartbeats, which carry the figures
  ui.url = nodes[0].url;
  await ui.open("cluster");
  await ui.shows("3 of 3");
  await ui.lacks("sync_interval");
});
