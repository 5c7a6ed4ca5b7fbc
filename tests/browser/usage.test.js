// How full the broker is, and what it has lost.

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";

scenario("a loss leads to the Usage page, where it is cleared", {}, async ({ ui, product }) => {
  await product.api("PATCH", "settings", { broker: { maxQueuedMessages: 20 } });
  const login = await product.addUser("plant");
  const logger = await product.connect({
    ...login,
    clientId: "logger",
    properties: { sessionExpiryInterval: 600 },
  });
  await logger.subscribeAsync("line/#", { qos: 1 });
  await logger.endAsync();
  const sensor = await product.connect(login);
  for (let i = 0; i < 27; i++) await sensor.publishAsync("line/1", "21.5", { qos: 1 });

  await ui.open();
  await ui.shows("Messages were lost");
  await ui.follow("Usage");
  await ui.shows("Lost messages");
  await ui.picture("usage");
  assert.deepEqual(await ui.barriers(), []);
  await ui.press("Clear the list");
  await ui.lacks("Lost messages");
  const { losses, backlogs } = await product.api("GET", "usage");
  assert.deepEqual([losses, backlogs.map((queue) => queue.messages)], [[], [20]]);
});

scenario(
  "an automatic limit can be set, and left to the broker again",
  {},
  async ({ ui, product }) => {
    await ui.open("settings");
    for (const [typed, stored] of [
      ["268435456", 268435456],
      ["", null],
    ]) {
      await ui.fill({ "Memory for the broker": typed });
      await ui.save();
      assert.equal((await product.api("GET", "settings")).broker.maxMemoryBytes, stored);
    }
  },
);
