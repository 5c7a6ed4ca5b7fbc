// Getting in and staying in: the first steps, logins, languages, a proxy, and outages.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { scenario } from "./support/dashboard.js";
import { runNginx } from "./support/nginx.js";
import { ADMIN, freePorts } from "./support/product.js";
import { until } from "./support/wait.js";

scenario(
  "from admin/admin to a delivered message",
  { fresh: true },
  async ({ ui, page, product }) => {
    await ui.open();
    await ui.shows("Use the administrator’s account");
    assert.deepEqual(await ui.barriers(), []);
    await ui.logIn({ username: "admin", password: "admin" });
    await ui.fill({ "New password": ADMIN.password, "Repeat the password": "something else" });
    await ui.press("Save and continue");
    assert.equal(await ui.problem("Repeat the password"), "The two passwords differ.");
    await ui.fill({ "Repeat the password": ADMIN.password });
    await ui.press("Save and continue");

    await ui.shows("Self-signed");
    await ui.follow("Create the first user");
    await ui.fill({ "User name": "sensor-42", Password: "s3nsorPass!" });
    await ui.press("Own branch");
    await ui.press("Create user");
    const command = await page.getByRole("dialog").getByText("mosquitto_pub").innerText();
    assert.deepEqual(await ui.barriers(), []);
    await ui.confirm("Done");

    await ui.follow("Topics");
    await ui.follow("Watch and publish");
    await ui.shows(/^Live$/);
    const subscriber = await product.connect(
      { username: "sensor-42", password: "s3nsorPass!" },
      "sensor-42/#",
    );
    await promisify(execFile)("sh", ["-c", command.replace("PASSWORD", "'s3nsorPass!'")]);
    assert.equal((await subscriber.expect("sensor-42/test")).text, "hello");
    await ui.shows("sensor-42/test");

    await ui.follow("Overview");
    await ui.shows("Clients connected");
    await ui.lacks("Get started");
  },
);

scenario(
  "the first login from another machine takes the setup code",
  {
    fresh: true,
    provokes: /status of 401/,
    browser: { extraHTTPHeaders: { "X-Forwarded-For": "192.168.1.20" } },
  },
  async ({ ui, product }) => {
    await ui.open();
    await ui.shows("elxmqttctl setup-code");
    await ui.logIn({ username: "admin", password: "admin" });
    assert.equal(await ui.problem("Setup code"), "Enter the setup code.");
    await ui.fill({ "Setup code": "AAAA-AAAA-AAAA" });
    await ui.press("Log in");
    await ui.shows("The setup code is wrong.");
    assert.deepEqual(await ui.barriers(), []);
    await ui.picture("setup-code");

    await ui.fill({ "Setup code": (await product.api("GET", "setup-code")).setupCode });
    await ui.press("Log in");
    await ui.fill({ "New password": ADMIN.password, "Repeat the password": ADMIN.password });
    await ui.press("Save and continue");
    await ui.press("Log out");
    await ui.shows("Use the administrator’s account");
    await ui.lacks("Setup code");
    await ui.logIn(ADMIN);
    await ui.shows("Get started");
  },
);

scenario(
  "an expired login returns to the same view, with what was typed",
  { provokes: /status of 401/ },
  async ({ ui, page, product }) => {
    await ui.open("bans");
    await ui.press("New ban");
    await ui.fill({ "Client id": "half-typed" });
    await page.context().clearCookies();
    await ui.shows("Your login has expired");
    await ui.logIn({ ...ADMIN, password: "mistyped" });
    await ui.shows("The user name or the password is wrong.");
    await ui.logIn(ADMIN);
    await ui.lacks("Your login has expired");
    await ui.confirm("Ban");
    assert.equal((await product.api("GET", "bans")).items[0].value, "half-typed");
  },
);

scenario(
  "the profile changes the password, and logging out ends the login",
  { provokes: /status of 40[01]/ },
  async ({ ui, page }) => {
    const password = "a newer password";
    await ui.open("profile");
    await ui.fill({
      "Current password": "mistyped",
      "New password": password,
      "Repeat the password": password,
    });
    await ui.press("Change password");
    assert.notEqual(await ui.problem("Current password"), "");
    await ui.fill({ "Current password": ADMIN.password });
    await ui.toasts("The password is changed", () => ui.press("Change password"));
    await ui.press("Log out");
    await ui.shows("Use the administrator’s account");
    await page.reload();
    await ui.logIn({ ...ADMIN, password });
    await ui.shows("Logged in as admin (Admin).");
  },
);

scenario(
  "language and theme follow the browser until they are chosen",
  { browser: { locale: "ja-JP", colorScheme: "dark" } },
  async ({ ui, page }) => {
    const look = () =>
      page.evaluate(() => [
        document.documentElement.lang,
        getComputedStyle(document.body).colorScheme,
      ]);
    await ui.open("events");
    await ui.shows("管理者がログインしました。");
    assert.deepEqual(await look(), ["ja", "dark"]);
    await ui.follow("プロフィール");
    await ui.press("ライト", "radio");
    await ui.choose("言語", "Русский");
    await ui.shows("Оформление");
    await page.reload();
    await ui.shows("Оформление");
    assert.deepEqual(await look(), ["ru", "light"]);
  },
);

scenario("two brokers on one host keep their logins", {}, async ({ ui, page, install }) => {
  const other = await install();
  await page.goto(other.url);
  await ui.logIn(ADMIN);
  await ui.shows("Broker running");
  await ui.open("users");
  await ui.shows("Broker running");
});

scenario(
  "a phone reaches the pages through the menu",
  { browser: { viewport: { width: 380, height: 760 } } },
  async ({ ui }) => {
    await ui.open();
    await ui.press("Menu");
    await ui.follow("Bans");
    await ui.shows("Nobody is banned");
    await ui.lacks("Log out");
  },
);

scenario(
  "the first load is small, and cached by hash",
  { browser: { locale: "ru" } },
  async ({ ui, page, product, t }) => {
    const replies = [];
    page.on("response", (reply) => replies.push(reply));
    const index = await ui.open();
    await page.locator("canvas").first().waitFor();
    assert.match(
      index.headers()["content-security-policy"],
      /default-src 'none'; script-src 'self';/,
    );

    const assets = replies.filter((reply) => reply.url().startsWith(`${product.url}assets/`));
    assert.ok(assets.length >= 3);
    assert.ok(replies.every((reply) => reply.url().startsWith(product.url)));
    for (const asset of assets) assert.match(asset.headers()["cache-control"], /immutable/);
    const bytes = [index, ...assets].reduce(
      (sum, reply) => sum + Number(reply.headers()["content-length"]),
      0,
    );
    t.diagnostic(`first load, with the largest language: ${bytes} bytes`);
    assert.ok(bytes < 150_000);
  },
);

scenario(
  "it works under a sub-path, with the documented nginx location",
  {},
  async ({ ui, page, product }) => {
    const [port] = await freePorts(1);
    const source = new URL("../../docs/reference/dashboard.md", import.meta.url);
    const manual = readFileSync(source, "utf8");
    const [, documented] = /```nginx\n([^`]+)```/.exec(manual);
    runNginx(product, `server { listen 127.0.0.1:${port}; ${documented} }`);
    ui.url = `http://127.0.0.1:${port}/tools/mqtt/`;
    await until(async () => (await fetch(ui.url)).ok);

    await page.context().clearCookies();
    await ui.open("topics/watch?filter=a%2F%23");
    await ui.logIn(ADMIN);
    await ui.shows(/^Live$/);
    await page.reload();
    await ui.shows(/^Live$/);
    assert.equal(await ui.field("Topic filter").inputValue(), "a/#");
    await ui.fill({ Topic: "a/b", Payload: "through the proxy" });
    await ui.press("Publish");
    await page.getByRole("button", { name: /a\/b through the proxy/ }).waitFor();

    await product.connect({ ...(await product.addUser("device")), clientId: "hall/lamp 1%" });
    await ui.follow("Clients");
    await ui.follow("hall/lamp 1%");
    await ui.shows("Ends with the connection");
  },
);

scenario(
  "the login works behind the shipped nginx site, with TLS",
  { browser: { ignoreHTTPSErrors: true } },
  async ({ ui, page, product }) => {
    const [plainPort, tlsPort] = await freePorts(2);
    const file = (name) => join(product.dir, `${name}.pem`);
    const selfSigned =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test";
    const files = ["-keyout", file("privkey"), "-out", file("fullchain")];
    await promisify(execFile)("openssl", [...selfSigned.split(" "), ...files]);
    const shipped = new URL("../../deploy/nginx/elxmqttbroker.conf", import.meta.url);
    const site = readFileSync(shipped, "utf8")
      .replace(/listen \[::\].*/g, "")
      .replace("listen 80", `listen 127.0.0.1:${plainPort}`)
      .replace("listen 443", `listen 127.0.0.1:${tlsPort}`)
      .replaceAll("/etc/letsencrypt/live/mqtt.example.com", product.dir);
    runNginx(product, site);
    ui.url = `https://127.0.0.1:${tlsPort}/`;
    await until(async () => (await page.request.get(ui.url)).ok());

    await page.context().clearCookies();
    await ui.open("topics/watch");
    await ui.logIn(ADMIN);
    await ui.shows(/^Live$/);
    const [{ secure, httpOnly }] = await page.context().cookies();
    assert.deepEqual({ secure, httpOnly }, { secure: true, httpOnly: true });
    await ui.fill({ Topic: "a/b", Payload: "over TLS" });
    await ui.press("Publish");
    await page.getByRole("button", { name: /a\/b over TLS/ }).waitFor();
  },
);

// A request that is under way when a program dies fails, and Chromium logs that.
scenario("brokerd killed and back", { provokes: /status of 503/ }, async ({ ui, product }) => {
  const login = await product.addUser("device");
  await product.connect({ ...login, clientId: "before" });
  await ui.open("clients");
  await ui.shows("before");

  await product.stop("brokerd", "SIGKILL");
  await ui.shows("Devices cannot connect.");
  await ui.shows("Waiting for the broker");
  await ui.follow("Overview");
  await ui.shows("No data");
  assert.deepEqual(await ui.barriers(), []);
  await ui.open("users/device");
  await ui.fill({ "New password": "changed while down" });
  await ui.save();
  await ui.open("topics/watch");

  await product.start("brokerd");
  await ui.lacks("Broker down");
  await ui.shows(/^Live$/);
  await (await product.connect({ ...login, password: "changed while down" })).send(
    "back/again",
    "1",
  );
  await ui.shows("back/again");
});

scenario(
  "adminsrv killed and back",
  { provokes: /net::ERR_|status of 503/ },
  async ({ ui, product }) => {
    await ui.open("events");
    await ui.shows("An administrator logged in.");
    await product.stop("adminsrv", "SIGKILL");
    await ui.shows("The dashboard cannot reach its server");
    await product.start("adminsrv");
    await ui.lacks("The dashboard cannot reach its server");
    await product.addUser("device");
    await ui.shows("A user was created.");
  },
);
