// A small, lived-in installation: a home and a greenhouse, with a few things going wrong.

import { freePorts, rule } from "./product.js";

const RETAINED = {
  "home/kitchen/temperature": "21.5",
  "home/kitchen/light": '{"state":"ON","brightness":180,"color":{"x":0.46,"y":0.41}}',
  "home/hall/door": "closed",
  "home/garage/camera/thumbnail": Buffer.from(
    "ffd8ffe000104a46494600010100000100010000ffdb0043",
    "hex",
  ),
  "greenhouse/north/soil": '{"moisture":41,"battery":87}',
  "greenhouse/south/soil": '{"moisture":28,"battery":12}',
  "zigbee2mqtt/bridge/state": "online",
};

async function addRules(product, peer) {
  await product.api("PUT", "rules/rewrite", [
    { action: "all", filter: "legacy/#", regex: "^legacy/(.+)$", destination: "home/$1" },
    {
      action: "publish",
      filter: "tele/+/SENSOR",
      regex: "^tele/(.+)/SENSOR$",
      destination: "plugs/$1",
    },
  ]);
  await product.api("PUT", "rules/autosubscribe", [{ filter: "%u/commands/#", qos: 1 }]);
  await product.api("PUT", "rules/limits", [
    { filter: "debug/#", messagesPerSecond: 5, burst: 20 },
  ]);
  await product.api("PATCH", "settings", {
    broker: { maxQueuedMessages: 25, sharedAcl: [rule("announcements/#", "read")] },
  });
  await product.api("POST", "bans", {
    kind: "address",
    value: "203.0.113.0/24",
    note: "Password guessing",
  });
  await product.api("POST", "tokens", { name: "Prometheus", readOnly: true });
  await product.api("POST", "tokens", {
    name: "Provisioning",
    expiresAt: new Date(Date.now() + 90 * 86_400_000),
  });
  const rules = [{ filter: "greenhouse/#", direction: "out", qos: 1, remotePrefix: "site-1/" }];
  const login = await peer.addUser("site-1");
  await product.api("POST", "bridges", {
    name: "cloud",
    address: `127.0.0.1:${peer.mqttPort}`,
    rules,
    ...login,
  });
  const [closed] = await freePorts(1);
  await product.api("POST", "bridges", { name: "workshop", address: `127.0.0.1:${closed}`, rules });
}

/** `peer` is another product, to bridge to. Resolves to the client that publishes. */
export async function populate(product, peer) {
  await addRules(product, peer);
  const home = await product.addUser("homeassistant");
  const zigbee = await product.addUser("zigbee2mqtt", [
    rule("zigbee2mqtt/#"),
    rule("homeassistant/#"),
  ]);
  const sensor = await product.addUser("sensor-42", [
    rule("$u/secret", "readwrite", false),
    rule("$u/#"),
    rule("home/+/temperature", "read"),
  ]);
  const tablet = await product.addUser("wall-tablet", [rule("home/#", "read")]);
  await product.addUser("old-thermostat", []);
  await product.api("PATCH", "users/old-thermostat", { enabled: false });

  const kept = { clean: false, properties: { sessionExpiryInterval: 86_400 } };
  await (
    await product.connect({ ...tablet, ...kept, clientId: "tablet-hall" }, "home/#")
  ).endAsync();
  await product.connect(
    { ...zigbee, clientId: "zigbee2mqtt", protocolVersion: 4 },
    "zigbee2mqtt/+/set",
  );
  const hub = await product.connect(
    { ...home, ...kept, clientId: "homeassistant" },
    "home/#",
    "$share/ingest/greenhouse/#",
  );
  const will = { topic: "sensor-42/status", payload: "offline" };
  const device = await product.connect(
    { ...sensor, will, clientId: "esp32-7f3a" },
    "home/+/temperature",
  );

  for (const [topic, payload] of Object.entries(RETAINED))
    await hub.send(topic, payload, { retain: true });
  for (let watts = 400; watts < 430; watts++) await hub.send("home/meter/power", `${watts}`);
  await hub.send("$delayed/3600/home/garden/sprinkler", "OFF");
  await hub.send("$delayed/900/home/kitchen/light/set", '{"state":"OFF"}');
  await Promise.allSettled([
    device.send("home/hall/door", "open"),
    product.connect({ ...sensor, password: "mistyped", clientId: "esp32-91bc" }),
  ]);
  return hub;
}
