// One installation of the product, in a directory and on ports of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { pbkdf2Sync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import mqtt from "mqtt";
import { freePorts } from "./ports.js";
import { until } from "./wait.js";

export const BIN =
  process.env.ELX_BIN ?? fileURLToPath(new URL("../../../build/bin", import.meta.url));
/** Names the leaks of libraries, which happen by chance as a program stops. */
const LEAKS = fileURLToPath(new URL("../../harness/leaks.txt", import.meta.url));
const env = { LSAN_OPTIONS: `suppressions='${LEAKS}':print_suppressions=0`, ...process.env };
export const ADMIN = { username: "admin", password: "test-admin-password" };

export const rule = (filter, access = "readwrite", allow = true) => ({ filter, access, allow });

export { freePorts };

/** The stored form, with one iteration. */
function cheapHash(password) {
  const salt = randomBytes(16);
  const key = pbkdf2Sync(password, salt, 1, 32, "sha256");
  return `pbkdf2-sha256$1$${salt.toString("base64")}$${key.toString("base64")}`;
}

export class Product {
  dir = mkdtempSync(join(tmpdir(), "elx-browser-"));
  #processes = new Map();
  #clients = [];
  #log = "";

  /** `fresh` leaves the administrator at admin/admin, and turns TLS on as a first start does. */
  async install({ fresh = false, cluster } = {}) {
    const [mqttPort, tlsPort, webPort] = await freePorts(3);
    this.mqttPort = mqttPort;
    this.url = `http://127.0.0.1:${webPort}/`;
    const config = {
      auth: fresh ? {} : { username: ADMIN.username, passwordHash: cheapHash(ADMIN.password) },
      mqtt: { tcp: `127.0.0.1:${mqttPort}`, tls: fresh ? `127.0.0.1:${tlsPort}` : "" },
      web: { addr: `127.0.0.1:${webPort}`, trustedProxies: ["127.0.0.1/32"] },
      cluster,
    };
    writeFileSync(join(this.dir, "config.json"), JSON.stringify(config), { mode: 0o600 });
    await this.start("brokerd", "adminsrv");
  }

  async start(...names) {
    for (const name of names)
      this.run(name, join(BIN, name), ["-config", join(this.dir, "config.json")]);
    await until(async () => (await fetch(`${this.url}healthz`)).ok).catch((cause) => {
      throw new Error(`the product did not start:\n${this.#log}`, { cause });
    });
  }

  /** Starts a program that is stopped with the product. */
  run(name, program, args) {
    const child = spawn(program, args, { env, stdio: ["ignore", "ignore", "pipe"] });
    child.stderr.on("data", (chunk) => {
      this.#log += chunk;
    });
    this.#processes.set(name, { child, closed: once(child, "close") });
  }

  /** Runs `body` while the program hangs. */
  async whileHung(name, body) {
    const { child } = this.#processes.get(name);
    child.kill("SIGSTOP");
    await body().finally(() => child.kill("SIGCONT"));
  }

  /** Resolves to its exit status. */
  async stop(name, signal = "SIGTERM") {
    const { child, closed } = this.#processes.get(name);
    this.#processes.delete(name);
    child.kill(signal);
    return (await closed)[0];
  }

  /** Fails unless every program ends cleanly, which a sanitizer's report prevents. */
  async remove() {
    await Promise.all(this.#clients.map((client) => client.endAsync(true)));
    const statuses = await Promise.all([...this.#processes.keys()].map((name) => this.stop(name)));
    rmSync(this.dir, { recursive: true });
    assert.ok(
      statuses.every((status) => status === 0),
      this.#log,
    );
  }

  /** A request over the ctl socket, which must succeed. */
  async api(method, path, body) {
    const payload = body === undefined ? "" : JSON.stringify(body);
    const outgoing = request({
      socketPath: join(this.dir, "data/run/ctl.sock"),
      agent: false,
      method,
      path: `/api/${path}`,
      headers: { "Content-Type": "application/json", "Content-Length": Buffer.byteLength(payload) },
    });
    const [reply] = await once(outgoing.end(payload), "response");
    const answer = await text(reply);
    assert.ok(reply.statusCode < 300, `${method} ${path}: ${reply.statusCode} ${answer}`);
    return answer === "" ? null : JSON.parse(answer);
  }

  /** Resolves to its credentials. */
  async addUser(username, acl = [rule("#")]) {
    const user = await this.api("POST", "users", { username, acl, generatePassword: true });
    return { username, password: user.generatedPassword };
  }

  /** An MQTT 5 client that never reconnects. What it receives gathers in `inbox`. */
  connect(options, ...filters) {
    const client = mqtt.connect(`mqtt://127.0.0.1:${this.mqttPort}`, {
      protocolVersion: 5,
      reconnectPeriod: 0,
      ...options,
    });
    this.#clients.push(client);
    client.inbox = [];
    client.on("message", (topic, payload, packet) =>
      client.inbox.push({ topic, text: payload.toString(), packet }),
    );
    client.expect = (topic) => until(() => client.inbox.find((message) => message.topic === topic));
    client.send = (topic, payload, more) =>
      client.publishAsync(topic, payload, { qos: 1, ...more });
    return new Promise((resolve, reject) => {
      client.on("error", reject);
      client.on("close", () => reject(new Error("the connection was closed")));
      client.once("connect", () => {
        const subscribed = filters.map((filter) => client.subscribeAsync(filter, { qos: 1 }));
        Promise.all(subscribed).then(() => resolve(client), reject);
      });
    });
  }
}
