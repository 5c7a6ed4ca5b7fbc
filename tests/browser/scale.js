// Measures the dashboard under load: ELX_BIN=DIR node scale.js, with an optimised build.
// It asserts that pages stay bounded; times are reported, since they depend on the machine.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { scenario } from "./support/dashboard.js";
import { BIN } from "./support/product.js";
import { until } from "./support/wait.js";

const MAX_ELEMENTS = 5000;
const MAX_HEAP_MB = 50;
const SAMPLE_S = 10;

/** Resolves to a function that runs elxmqttbench against the product. */
async function loadGenerator(product) {
  const { username, password } = await product.addUser("load");
  const login = ["--username", username, "--password", password];
  const target = ["--url", `mqtt://127.0.0.1:${product.mqttPort}`, ...login];
  return (load) => promisify(execFile)(join(BIN, "elxmqttbench"), [...load.split(" "), ...target]);
}

/** Runs a step, and reports its time, the longest task that blocked the page, and what it holds. */
async function measure({ page, t }, name, step) {
  await page.evaluate(() => {
    window.longestTask = 0;
    window.tasks ??= new PerformanceObserver((list) => {
      window.longestTask = Math.max(
        window.longestTask,
        ...list.getEntries().map((task) => task.duration),
      );
    });
    window.tasks.observe({ type: "longtask" });
  });
  const start = performance.now();
  await step();
  const elapsed = Math.round(performance.now() - start);

  const devtools = await page.context().newCDPSession(page);
  await devtools.send("HeapProfiler.collectGarbage");
  const heapMb = (await devtools.send("Runtime.getHeapUsage")).usedSize / 1e6;
  const [elements, longest] = await page.evaluate(() => [
    document.querySelectorAll("*").length,
    window.longestTask,
  ]);
  const blocked = longest > 0 ? `${longest} ms` : "under 50 ms";
  t.diagnostic(
    `${name}: ${elapsed} ms, longest task ${blocked}, heap ${heapMb.toFixed(1)} MB, ${elements} elements`,
  );
  assert.ok(elements < MAX_ELEMENTS && heapMb < MAX_HEAP_MB);
}

/** Opens a view, and waits for a text on it. */
const visit = (ui, view, text) => () => ui.open(view).then(() => ui.shows(text));

scenario("10,000 clients", {}, async (context) => {
  const { ui, product } = context;
  const running = (await loadGenerator(product))("idle --clients 10000 --duration 12");
  await until(async () => (await product.api("GET", "stats")).subscriptions === 10_000);
  await visit(ui, "", "10,000")();
  await measure(context, "clients", visit(ui, "clients", "10,000 in all"));
  await measure(context, "next page", () => ui.press("Next page").then(() => ui.shows("Page 2")));
  await measure(context, "search", visit(ui, "clients?q=9999", /^\d in all/));
  await measure(context, "subscriptions", visit(ui, "subscriptions", "10,000 in all"));
  await running;
});

scenario("1,000,000 retained topics", {}, async (context) => {
  const { ui, page, product } = context;
  await (await loadGenerator(product))("retained --messages 1000000 --keep --timeout 60");
  await visit(ui, "", "1,000,000")();
  await measure(context, "tree", visit(ui, "topics", "1,000,000 retained"));
  await measure(context, "opening a branch", async () => {
    await page.locator(".tree-label").click();
    await page.locator(".tree .tree .tree-label").first().waitFor();
  });
  await measure(context, "list", visit(ui, "topics/retained", "1,000,000 in all"));
  await measure(context, "count before deleting", async () => {
    await ui.press("Delete all");
    await ui.shows("Delete 1,000,000 retained messages?");
  });
  await ui.confirm("Cancel");
  await measure(
    context,
    "search without a match",
    visit(ui, "topics/retained?q=absent", "Nothing matches"),
  );
});

scenario("a watch on 50,000 messages a second", {}, async (context) => {
  const { ui, page, product, t } = context;
  const generate = await loadGenerator(product);
  for (const view of ["topics/watch", "topics"]) {
    await visit(ui, view, /^Live$/)();
    const running = generate(`pairs --clients 100 --rate 50000 --duration ${2 * SAMPLE_S + 2}`);
    for (const round of ["first", "second"]) {
      await measure(context, `${view}, ${round} ${SAMPLE_S} s`, () => sleep(SAMPLE_S * 1000));
    }
    t.diagnostic(`on screen: ${await page.getByText(/ skipped$/).innerText()}`);
    await measure(context, "pausing", () => ui.press("Pause").then(() => ui.shows("Paused")));
    await running;
  }
});
