import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { findProgram, scenario } from "./support/dashboard.js";
import { ADMIN, freePorts } from "./support/product.js";
import { until } from "./support/wait.js";

const BAD_INPUT = { provokes: /status of 400/ };

function signJwt(claims, secret) {
  const signed = [{ alg: "HS256", typ: "JWT" }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
}

/** Accepts every mail, and keeps all that it was told in `heard`. */
async function startMailServer(t) {
  const server = createServer((socket) => {
    socket.write("220 ready\r\n");
    // A sender that hangs up with our last line unread resets the connection.
    socket.on("error", () => socket.destroy());
    let inMessage = false;
    socket.on("data", (chunk) => {
      server.heard += chunk;
      if (inMessage && !server.heard.endsWith("\r\n.\r\n")) return;
      inMessage = server.heard.endsWith("DATA\r\n");
      socket.write(inMessage ? "354 go on\r\n" : "250 ok\r\n");
    });
  });
  server.heard = "";
  t.after(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

async function download(ui, name) {
  const [file] = await Promise.all([ui.page.waitForEvent("download"), ui.follow(name)]);
  return file.path();
}

scenario(
  "a broker limit is in force once saved, and other changes are left alone",
  { provokes: /status of 4(00|12)/ },
  async ({ ui, product }) => {
    const login = await product.addUser("device");
    await ui.open("settings");
    await ui.fill({ "Connections in all": "-1" });
    await ui.press("Save");
    assert.notEqual(await ui.problem("Connections in all"), "");
    await product.api("PATCH", "settings", { broker: { maxTopicLevels: 7 } });
    await ui.fill({ "Connections in all": "1" });
    await ui.press("Save");
    await ui.shows("Levels in a topic: was 128, now 7");
    await ui.save();
    await product.connect(login);
    await assert.rejects(product.connect(login));
    assert.equal(await ui.field("Levels in a topic").inputValue(), "7");
  },
);

scenario(
  "an authentication source is tested, then switched to",
  { provokes: /status of (400|503)/ },
  async ({ ui, product }) => {
    const device = await product.connect(await product.addUser("device"));
    const [closed] = await freePorts(1);
    await ui.open("settings/auth");
    await ui.press("HTTP", "radio");
    await ui.fill({ URL: `http://127.0.0.1:${closed}/login` });
    await ui.press("Test");
    await ui.shows("The source cannot be used");
    await ui.press("MariaDB", "radio");
    await ui.lacks("The source cannot be used");
    await ui.fill({ "Connection string (DSN)": `mqtt:secret@tcp(127.0.0.1:${closed})/mqtt` });
    await ui.press("Test");
    await ui.shows("The source cannot be used");

    const secret = "a secret of at least thirty-two bytes";
    const token = signJwt({ sub: "meter", acl: { all: ["meter/#"] } }, secret);
    await ui.press("JWT", "radio");
    const exp = Date.parse("2020-06-15T12:00:00Z") / 1000;
    await ui.fill({ Secret: secret, Password: signJwt({ sub: "meter", exp }, secret) });
    await ui.press("Test");
    await ui.shows(/Valid until Jun 1\d, 2020/);
    await ui.picture("expired-token");
    await ui.fill({ Password: token });
    await ui.press("Test");
    await ui.shows("This login would be let in");
    assert.deepEqual(await ui.barriers(), []);
    assert.ok(device.connected);

    await ui.press("Save");
    await ui.confirm("Switch");
    await ui.lacks("Unsaved changes");
    await until(() => !device.connected);
    await (await product.connect({ username: "any", password: token })).send("meter/power", "1");

    // The form now holds a mask in place of the secret, and saving it keeps the secret.
    assert.notEqual(await ui.field("Secret").inputValue(), secret);
    await ui.fill({ "Claim that names the user": "sub" });
    await ui.press("Save");
    await ui.confirm("Switch");
    await ui.lacks("Unsaved changes");
    assert.ok((await product.connect({ username: "any", password: token })).connected);
  },
);

scenario(
  "a bridge is made, carries messages, and is edited and deleted",
  BAD_INPUT,
  async ({ ui, page, product, install }) => {
    const peer = await install();
    const login = await peer.addUser("site");
    const listener = await peer.connect(login, "#");
    const device = await product.connect(await product.addUser("device"));
    const connected = () => page.getByRole("row", { name: /cloud.*Connected/ }).waitFor();

    await ui.open("settings/bridges");
    await ui.follow("New bridge");
    await ui.fill({
      Name: "cloud",
      Address: "mqtt://127.0.0.1",
      "User name": login.username,
      Password: login.password,
      "Topic filter": "up/#",
    });
    await ui.press("Save");
    assert.match(await ui.problem("Address"), /scheme/);
    await ui.fill({ Address: `127.0.0.1:${peer.mqttPort}` });
    await ui.field("Preset").selectOption({ label: "AWS IoT Core" });
    await ui.press("Test");
    await ui.shows("is this its TLS port?");
    await ui.field("Preset").selectOption({ label: "Mosquitto" });
    await page.getByText("The bridge cannot log in").waitFor({ state: "detached" });
    await ui.press("Test");
    await ui.shows("The peer accepted the login");
    await ui.picture("bridge");
    await ui.save();
    await connected();
    assert.equal((await product.api("GET", "bridges/cloud")).maxInflight, 20);
    await device.send("up/a", "1");
    await listener.expect("up/a");
    await page.locator("td[data-label=Sent]", { hasText: "1" }).waitFor();

    await ui.follow("cloud");
    await ui.fill({ "Prefix there": "site/" });
    await ui.save();
    await connected();
    await device.send("up/b", "2");
    await listener.expect("site/up/b");

    await ui.press("Delete cloud");
    await ui.confirm("Delete");
    await until(async () => (await peer.api("GET", "clients?state=connected")).total === 1);
  },
);

scenario("a token is shown once, works, and is revoked", {}, async ({ ui, page, product }) => {
  await ui.open("settings/api");
  await ui.press("New token");
  await ui.fill({ Name: "Monitoring" });
  await ui.choose("Role", "Viewer");
  await ui.press("Create");
  const token = await page.getByRole("dialog").locator("code").first().innerText();
  await ui.confirm("Done");
  const status = async (method) =>
    (
      await fetch(`${product.url}api/delayed`, {
        method,
        headers: { Authorization: `Bearer ${token}` },
      })
    ).status;
  assert.deepEqual([await status("GET"), await status("DELETE")], [200, 403]);
  assert.ok(!(await page.content()).includes(token));
  await ui.press("Revoke");
  await ui.confirm("Revoke");
  assert.equal(await status("GET"), 401);
});

scenario("mail is tested before it is saved", {}, async ({ ui, product, t }) => {
  const server = await startMailServer(t);
  await ui.open("settings/alerts");
  await ui.choose("Encryption", "None");
  await ui.fill({
    "SMTP server": "127.0.0.1",
    Port: `${server.address().port}`,
    Sender: "broker@example.com",
  });
  await ui.field("Recipients").pressSequentially("a@example.com, b@example.com");
  await ui.toasts("A test mail went to a@example.com, b@example.com", () =>
    ui.press("Send a test mail"),
  );
  assert.match(server.heard, /RCPT TO:<b@example.com>/);
  assert.equal((await product.api("GET", "settings")).smtp.host, "");
  await ui.save();
  assert.deepEqual((await product.api("GET", "settings")).alerts.to, [
    "a@example.com",
    "b@example.com",
  ]);
});

scenario(
  "an export is previewed and imported, and a backup is taken",
  BAD_INPUT,
  async ({ ui, page, product }) => {
    const login = await product.addUser("device");
    await ui.open("settings/transfer");
    const backup = await download(ui, "Download backup");
    assert.match(execFileSync("tar", ["-tf", backup]).toString(), /users\.json/);
    const exported = await download(ui, "Download export");
    await product.api("DELETE", "users/device");

    await ui
      .field("Exported file")
      .setInputFiles({ name: "cut.json", mimeType: "application/json", buffer: Buffer.from("{") });
    await ui.press("Preview");
    await page.getByRole("alert").waitFor();
    await ui.field("Exported file").setInputFiles(exported);
    await ui.press("Preview");
    await page.getByRole("row", { name: "Users 1 0 0 0" }).waitFor();
    await page.locator(".facts", { hasText: "Users · Added" }).getByText("device").waitFor();
    await ui.picture("import");
    await assert.rejects(product.connect(login));
    await ui.press("Import");
    await ui.confirm("Import");
    await ui.shows("Imported.");
    assert.ok((await product.connect(login)).connected);
  },
);

scenario("Mosquitto's files are previewed and imported", {}, async ({ ui, page, product }) => {
  const [passwords, acl, config] = ["passwd", "acl", "mosquitto.conf"].map((name) =>
    join(product.dir, name),
  );
  execFileSync(findProgram("mosquitto_passwd"), ["-b", "-c", passwords, "plug", "tiny"]);
  writeFileSync(acl, "\ufeffuser plug\r\ntopic readwrite plug/#\r\nnonsense here\r\n");
  writeFileSync(config, "listener 1884\nallow_anonymous false\n");

  await ui.open("settings/transfer");
  await ui.follow("Move from Mosquitto");
  await ui.field("Configuration").setInputFiles(config);
  await ui.field("Password file").setInputFiles(passwords);
  await ui.field("ACL file").setInputFiles(acl);
  await ui.press("Preview");
  await page.getByRole("row", { name: /^Error acl:3/ }).waitFor();
  assert.ok(await page.getByRole("button", { name: "Import" }).isDisabled());
  assert.deepEqual(await ui.barriers(), []);

  await ui.press("Skip lines that cannot be understood", "checkbox");
  await ui.press("Preview");
  await ui.shows(":1884");
  await ui.picture("mosquitto-preview");
  await ui.press("Import");
  await ui.confirm("Import");
  await ui.shows("Imported.");
  const plug = await product.connect({ username: "plug", password: "tiny" });
  await plug.send("plug/state", "on");
  await assert.rejects(plug.send("other", "on"), { code: 0x87 });
});

scenario(
  "a Mosquitto bridge's certificate is matched to its path",
  { fresh: true },
  async ({ ui, product }) => {
    const file = (name, text) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
    const pem = readFileSync(join(product.dir, "data/cert.pem"), "utf8");
    const [closed] = await freePorts(1);
    const bridge = `connection up\r\naddress 127.0.0.1:${closed}\r\ntopic # out\r\nbridge_cafile /certs/ca.pem \r\n`;
    await product.api("PATCH", "profile", { currentPassword: "admin", password: ADMIN.password });
    await ui.open("settings/transfer/mosquitto");
    await ui.logIn(ADMIN);
    await ui.field("Configuration").setInputFiles(file("mosquitto.conf", "include_dir conf.d\n"));
    await ui.press("Preview");
    await ui.shows("did not come");
    await ui.field("Included files").setInputFiles(file("bridge.conf", bridge));
    await ui.field("Bridges’ certificates").setInputFiles(file("other.pem", pem));
    await ui.press("Preview");
    assert.match(await ui.problem("Bridges’ certificates"), /other\.pem/);
    await ui.field("Bridges’ certificates").setInputFiles(file("ca.pem", pem));
    await ui.press("Preview");
    await ui.press("Import");
    await ui.confirm("Import");
    await ui.shows("Imported.");
    assert.equal((await product.api("GET", "bridges/up")).ca, pem);
  },
);
