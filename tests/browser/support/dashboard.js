// scenario() is a test with a product of its own and a browser page on it. Any console error
// fails it, except Chromium's note on a status that the scenario says it provokes.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, describe, test } from "node:test";
import axe from "axe-core";
import playwright from "playwright-core";
import { ADMIN, Product } from "./product.js";
import { TIMEOUT_MS, until } from "./wait.js";

export function findProgram(name) {
  const directories = [...process.env.PATH.split(delimiter), "/usr/sbin"];
  const found = directories.map((directory) => join(directory, name)).find(existsSync);
  assert.ok(found, `${name} is not installed`);
  return found;
}

const LAUNCHERS = {
  chromium: () =>
    playwright.chromium.launch({
      // The same engine without the browser's own windows, which take half of the time.
      executablePath: process.env.CHROMIUM ?? findProgram("chromium-headless-shell"),
      args: ["--disable-gpu", "--disable-quic"],
    }),
  // playwright.firefox needs a patched build. This one speaks WebDriver BiDi to a stock one.
  firefox: () => playwright._bidiFirefox.launch({ executablePath: findProgram("firefox-esr") }),
};

let launched;
after(async () => (await launched)?.close());

/** A page, worked by what a user sees on it. An open dialog is all that can be reached. */
class Dashboard {
  constructor(page, url) {
    this.page = page;
    this.url = url;
    this.scope = page.locator("body:not(:has(dialog[open])), dialog[open]").last();
  }

  /** Once it resolves, the last view is gone. With the page loaded anew, it resolves to the reply. */
  open(view = "") {
    const address = new URL(`${this.url}#/${view}`).href;
    if (!this.page.url().startsWith(this.url)) return this.page.goto(address);
    // The dashboard's own listener comes first, and has drawn the new view before this one runs.
    return this.page.evaluate(
      (wanted) =>
        new Promise((resolve) => {
          if (location.href === wanted) resolve();
          addEventListener("hashchange", ({ newURL }) => newURL === wanted && resolve());
          location.href = wanted;
        }),
      address,
    );
  }

  /** Another tab of the same browser, on the view. */
  async newTab(view) {
    const tab = new Dashboard(await this.page.context().newPage(), this.url);
    await tab.open(view);
    return tab;
  }

  /** Resolves to the body of the write that `action` causes. */
  async sent(action) {
    const isWrite = (request) => request.method() !== "GET" && !request.url().endsWith("/explain");
    const [request] = await Promise.all([this.page.waitForRequest(isWrite), action()]);
    return request.postDataJSON();
  }

  /** Waits for a toast that `action` causes. It is noted in the page, as it goes by itself. */
  async toasts(text, action) {
    const seen = await this.page.evaluateHandle(() => {
      const host = document.querySelector(".toast-host");
      const texts = [];
      const changes = { childList: true, characterData: true, subtree: true };
      new MutationObserver(() => texts.push(host.textContent)).observe(host, changes);
      return texts;
    });
    await action();
    await until(async () => (await seen.jsonValue()).some((shown) => shown.startsWith(text)));
  }

  /** With ELX_SCREENSHOTS=DIR, saves the page there as it is now, wide and narrow. */
  async picture(name) {
    if (!process.env.ELX_SCREENSHOTS) return;
    const size = this.page.viewportSize();
    for (const width of [380, size.width]) {
      await this.page.setViewportSize({ ...size, width });
      const path = join(process.env.ELX_SCREENSHOTS, `${name}-${width}.png`);
      await this.page.screenshot({ path, fullPage: true });
    }
  }

  field(label) {
    return this.scope.getByLabel(label, { exact: true });
  }

  /** Fills fields by label; of several with one label, the last. */
  async fill(values) {
    for (const [label, value] of Object.entries(values)) await this.field(label).last().fill(value);
  }

  choose(label, option) {
    return this.field(label).last().selectOption({ label: option });
  }

  press(name, role = "button") {
    return this.scope.getByRole(role, { name, exact: true }).click();
  }

  follow(name) {
    return this.scope.getByRole("link", { name, exact: true }).first().click();
  }

  /** Presses a dialog's button, and waits for the dialog to go. */
  async confirm(name) {
    const dialog = this.page.getByRole("dialog");
    await dialog.getByRole("button", { name, exact: true }).click();
    await dialog.waitFor({ state: "detached" });
  }

  async save() {
    await this.press("Save");
    await this.lacks("Unsaved changes");
  }

  shows(text) {
    return this.scope.getByText(text).filter({ visible: true }).first().waitFor();
  }

  lacks(text) {
    return this.scope.getByText(text).first().waitFor({ state: "hidden" });
  }

  /** The message that stands beside a field that is marked as wrong. */
  async problem(label) {
    const field = this.field(label).and(this.page.locator("[aria-invalid=true]"));
    return this.page.locator(`[id="${await field.getAttribute("aria-describedby")}"]`).innerText();
  }

  async logIn({ username, password }) {
    await this.fill({ "User name": username, Password: password });
    await this.press("Log in");
  }

  /** axe-core's serious and critical findings. */
  async barriers() {
    if (!(await this.page.evaluate(() => "axe" in window))) await this.page.evaluate(axe.source);
    const { violations } = await this.page.evaluate(() =>
      window.axe.run({ resultTypes: ["violations"] }),
    );
    return violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
  }
}

/** The scenarios that runTogether() is collecting. Without it, each runs by itself. */
let collected = null;
const declare = (name, run) => (collected ? collected.push([name, run]) : test(name, run));

/** Runs the scenarios of these files, so many at a time. */
export async function runTogether(files, concurrency) {
  collected = [];
  for (const file of files) await import(file);
  describe("the dashboard", { concurrency }, () => {
    for (const [name, run] of collected) test(name, run);
  });
}

/**
 * Options: `fresh` is a first start, with nobody logged in; `provokes` matches the console errors
 * that the scenario causes on purpose; `browser` holds Playwright's context options;
 * `engine` must be the same throughout a file.
 */
export function scenario(name, { fresh, provokes, browser, engine = "chromium" }, body) {
  declare(name, async (t) => {
    launched ??= LAUNCHERS[engine]();
    const products = [];
    const install = async (options) => {
      const product = new Product();
      products.push(product);
      await product.install(options);
      return product;
    };
    const context = await (await launched).newContext({ locale: "en-US", ...browser });
    try {
      const product = await install({ fresh });
      if (!fresh)
        await context.request.post(`${product.url}api/login`, {
          data: ADMIN,
          failOnStatusCode: true,
        });
      context.setDefaultTimeout(TIMEOUT_MS);
      const page = await context.newPage();
      const errors = [];
      context.on("weberror", (fault) => errors.push(fault.error().stack));
      context.on("console", (message) => {
        if (message.type() === "error" && !provokes?.test(message.text()))
          errors.push(`${message.text()} ${message.location().url}`);
      });
      await body({ ui: new Dashboard(page, product.url), page, product, install, t }).catch(
        async (error) => {
          t.diagnostic(
            `console: ${errors.join("\n")}\npage: ${await page.locator("body").innerText()}`,
          );
          throw error;
        },
      );
      assert.deepEqual(errors, []);
    } finally {
      await context.close().finally(() => Promise.all(products.map((product) => product.remove())));
    }
  });
}
