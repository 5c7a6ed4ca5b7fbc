// A topic's past values.

import assert from "node:assert/strict";
import { scenario } from "./support/dashboard.js";
import { until } from "./support/wait.js";

scenario(
  "one button keeps a branch, whose topics then show their past and a chart",
  {},
  async ({ ui, page, product }) => {
    const sensor = await product.connect(await product.addUser("sensor"));
    await sensor.send("home/name", "cottage", { retain: true });
    await ui.open("topics?topic=home");
    await ui.shows("not being kept");
    await ui.press("Keep this branch");
    await ui.shows("Kept for 7 days");
    await ui.lacks("Keep this branch");

    for (let step = 0; step < 12; step++)
      await sensor.send("home/cellar", JSON.stringify({ temp: -step, air: { "<b>co2": 400 } }));
    await sensor.endAsync();
    const kept = () => product.api("GET", "history?filter=home/cellar");
    await until(async () => (await kept()).items.length === 12);

    // Nothing of it is retained or live now, so the tree has it from the history.
    await page.reload();
    await ui.press("Topics below home");
    await ui.press("cellar");
    const card = page.getByRole("region", { name: "Past values" });
    const legend = (label) => card.locator(".u-series", { hasText: label }).locator(".u-value");
    await card.getByText('"temp":-11').waitFor();
    await legend("Min").getByText("-11", { exact: true }).waitFor();
    await ui.choose("Number to chart", "air.<b>co2");
    await legend("Max").getByText("400", { exact: true }).waitFor();
    await card.getByText("All", { exact: true }).click();
    await card.getByRole("button", { name: "Next page" }).click();
    await card.getByText('"temp":0').click();
    await ui.shows("QoS 1");
    await page.keyboard.press("Escape");
    assert.deepEqual(await ui.barriers(), []);
    await ui.picture("history-topic");

    await ui.follow("Kept for 7 days");
    await ui.shows("The history takes");
    await ui.choose("Keep for", "30 days");
    await ui.save();
    assert.deepEqual(await product.api("GET", "rules/history"), [
      { filter: "home/#", keepSeconds: 30 * 86_400 },
    ]);
    await ui.picture("history-rules");
  },
);
