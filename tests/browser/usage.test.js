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
  await ui.shows("The queue of “logger” is at 100% of its limit, with 20 waiting.");
  await ui.shows(
    /“logger” has lost 7 acknowledged messages, the last on \w+ \d+, \d+.* \d\d:\d\d:\d\d\. The client’s queue was full/,
  );
  await ui.picture("attention");
  const { attention } = await product.api("GET", "stats");
  assert.match(
    attention.find(({ kind }) => kind === "messages_lost").message,
    /^"logger" has lost 7 acknowledged messages, the last at [\d-]+ [\d:]+ UTC: .* queue was full\.$/,
  );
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
  "notices are in the page's language, and few of a kind",
  { browser: { locale: "ru" } },
  async ({ ui, page, product }) => {
    await product.api("PATCH", "settings", {
      broker: { maxQueuedMessages: 1, maxOfflineSessions: 6 },
      alerts: { refusedPerMinute: 1 },
    });
    const login = {
      ...(await product.addUser("plant")),
      properties: { sessionExpiryInterval: 600 },
    };
    for (const clientId of "abcde")
      await (await product.connect({ ...login, clientId }, "x")).endAsync();
    await assert.rejects(product.connect({}));
    for (const payload of "123")
      await product.api("POST", "publish", { topic: "x", payload, qos: 1 });

    await ui.open();
    await ui.shows(/потеряно 2 подтверждённых сообщения.*Таких же ещё: 2/);
    await ui.shows(/Сессии не в сети: 83\s% от предела/);
    await ui.shows("Отклонено подключений за минуту: 1");
    await ui.shows("Другие тоже заполняются");
    assert.equal(await page.getByText("Сообщения потеряны").count(), 3);
    await ui.picture("attention-russian");
  },
);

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
