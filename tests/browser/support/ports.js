// Loopback ports that no other scenario or run will take.

import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

const HOST = "127.0.0.1";
// Above the ephemeral range, so that no connection takes a port before its program has started,
// and apart from those of the product tests.
const [FIRST, END] = [61_000, 65_536];

/** Whether the socket got its address. It never keeps this process alive. */
async function isBound(socket) {
  try {
    await once(socket.unref(), "listening");
    return true;
  } catch (error) {
    if (error.code !== "EADDRINUSE") throw error;
    return false;
  }
}

/** A claim on a TCP port is the UDP port of its number, which is held until this process ends. */
async function claimPort() {
  for (;;) {
    const port = randomInt(FIRST, END);
    if (!(await isBound(createSocket("udp4").bind(port, HOST)))) continue;
    const probe = createServer().listen(port, HOST);
    if (!(await isBound(probe))) continue;
    await once(probe.close(), "close");
    return port;
  }
}

export const freePorts = (count) => Promise.all(Array.from({ length: count }, claimPort));
