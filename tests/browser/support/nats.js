// Three NATS servers with JetStream, for the nodes of a cluster.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { freePorts } from "./ports.js";

const FETCH = fileURLToPath(new URL("../../../deploy/fetch-nats", import.meta.url));

/** Resolves to their URLs. They end with the test `t`. */
export async function startNats(t) {
  const program = process.env.ELX_NATS_SERVER ?? execFileSync(FETCH).toString().trim();
  const ports = await freePorts(6);
  const routes = ports.splice(3);
  const urls = (some) => some.map((port) => `nats://127.0.0.1:${port}`);
  ports.forEach((port, index) => {
    const cwd = mkdtempSync(join(tmpdir(), "elx-browser-"));
    writeFileSync(
      join(cwd, "nats.conf"),
      `server_name: nats${index}
       listen: 127.0.0.1:${port}
       jetstream { store_dir: store }
       cluster { name: tests, listen: 127.0.0.1:${routes[index]}, routes: [${urls(routes)}] }`,
    );
    const child = spawn(program, ["-c", "nats.conf"], { cwd, stdio: "ignore" });
    const closed = once(child, "close");
    t.after(async () => {
      child.kill("SIGKILL");
      await closed;
      rmSync(cwd, { recursive: true });
    });
  });
  return urls(ports);
}
