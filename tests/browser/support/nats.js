// Three NATS servers with JetStream, for the nodes of a cluster.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { freePorts } from "./ports.js";
import { until } from "./wait.js";

const FETCH = fileURLToPath(new URL("../../../deploy/fetch-nats", import.meta.url));

const urls = (ports) => ports.map((port) => `nats://127.0.0.1:${port}`);

/** Returns a function that ends it. */
function startServer(name, port, routePort, routes) {
  const program = process.env.ELX_NATS_SERVER ?? execFileSync(FETCH).toString().trim();
  const cwd = mkdtempSync(join(tmpdir(), "elx-browser-"));
  writeFileSync(
    join(cwd, "nats.conf"),
    `server_name: ${name}
     listen: 127.0.0.1:${port}
     jetstream { store_dir: store }
     cluster { name: tests, listen: 127.0.0.1:${routePort}, routes: [${urls(routes)}] }`,
  );
  const child = spawn(program, ["-c", "nats.conf"], { cwd, stdio: "ignore" });
  const closed = once(child, "close");
  return async () => {
    child.kill("SIGKILL");
    await closed;
    rmSync(cwd, { recursive: true, force: true });
  };
}

async function placesStream(port) {
  const body = JSON.stringify({ name: "probe", num_replicas: 3 });
  const socket = connect({ port, host: "127.0.0.1", signal: AbortSignal.timeout(2000) });
  socket.write(`SUB r 1\r\nPUB $JS.API.STREAM.CREATE.probe r ${body.length}\r\n${body}\r\n`);
  let heard = "";
  for await (const chunk of socket) {
    heard += chunk;
    if (heard.includes("stream_create_response")) break;
  }
  return heard.includes('"config"');
}

/** Resolves to their URLs. They end with the test `t`. */
export async function startNats(t, attempts = 3) {
  const ports = await freePorts(6);
  const routes = ports.splice(3);
  const stops = ports.map((port, n) => startServer(`nats${n}`, port, routes[n], routes));
  const stopAll = () => Promise.all(stops.map((stop) => stop()));
  t.after(stopAll);
  try {
    await until(() => placesStream(ports[0]));
    return urls(ports);
  } catch (error) {
    // In a few of a hundred first starts, NATS 2.10.27 leaves one server out of its group for good.
    if (attempts === 1) throw error;
    await stopAll();
    return startNats(t, attempts - 1);
  }
}
