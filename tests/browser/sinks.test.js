// Sinks: the editor, and what is set aside.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { scenario } from "./support/dashboard.js";
import { until } from "./support/wait.js";

async function startWebhook(t) {
  const hook = { bodies: [], status: 200 };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    if (hook.status === 200) hook.bodies.push({ body, key: request.headers["x-key"] });
    response.writeHead(hook.status).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  hook.url = `http://127.0.0.1:${server.address().port}/hook`;
  return hook;
}

scenario(
  "a webhook above a threshold, from the editor to a retry",
  { provokes: /400/ },
  async ({ ui, page, product, t }) => {
    const hook = await startWebhook(t);
    const sensor = await product.connect(await product.addUser("sensor"));
    const result = page.getByRole("region", { name: "Result" });
    const rule = 'SELECT topic(2) AS room, payload.temp FROM "hall/+" WHERE temp > ';
    await ui.open("sinks");
    await ui.follow("New sink");
    await result.getByText("31.5").waitFor();

    await ui.fill({ Name: "hot", SQL: rule });
    assert.match(await ui.problem("SQL"), /line 1, column 66: expected a value/);
    await ui.fill({ SQL: `${rule}40` });
    await ui.shows("WHERE leaves this message out");

    await page.getByText("Live", { exact: true }).click();
    await ui.shows("Waiting for a message on hall/+");
    await until(async () => {
      await sensor.send("hall/<b>attic", '{"temp": 44}');
      return result.getByText('"<b>attic"').isVisible();
    });

    await page.getByText("Webhook", { exact: true }).click();
    await ui.fill({ URL: hook.url, Template: `{"text": "\${room} is at \${tmp}"}` });
    assert.match(await ui.problem("Template"), /no column tmp/);
    await ui.fill({ Template: `{"text": "\${room} is at \${temp}"}` });
    await ui.shows('{"text": "<b>attic is at 44"}');
    await ui.press("Add");
    await ui.fill({ Name: "X-Key", Value: "secret" });
    await ui.press("Test");
    await ui.shows("The service took the sample");
    assert.deepEqual(hook.bodies, [{ body: '{"text": "<b>attic is at 44"}', key: "secret" }]);
    assert.deepEqual(await ui.barriers(), []);
    await ui.picture("sink-webhook");
    await ui.save();

    await ui.shows("Idle");
    await sensor.send("hall/1", '{"temp": 20}');
    await sensor.send("hall/2", '{"temp": 41}');
    await ui.shows("Working");
    hook.status = 400;
    await sensor.send("hall/3", '{"temp": 42}');
    await ui.follow("1");
    await ui.shows("the service answered HTTP 400");
    assert.deepEqual(await ui.barriers(), []);
    await ui.picture("sink-aside");

    // An edit keeps the masked header.
    await ui.follow("hot");
    await ui.fill({ Template: `{"message": \${temp}}` });
    await ui.save();
    await ui.picture("sink-saved");
    hook.status = 200;
    await page.getByRole("link", { name: "Set aside" }).click();
    await ui.press("Retry all");
    await ui.shows("Nothing is set aside");
    assert.deepEqual(hook.bodies.slice(1), [
      { body: '{"text": "2 is at 41"}', key: "secret" },
      { body: '{"message": 42}', key: "secret" },
    ]);
    await ui.open("sinks");
    await ui.shows("Webhook");
    await ui.picture("sink-list");
  },
);
