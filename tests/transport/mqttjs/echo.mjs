// Usage: node echo.mjs URL VERSION TOPIC
// Says "ready" on TOPIC/pong, returns the first message on TOPIC/ping there, and exits.
import mqtt from "mqtt";

const [url, version, topic] = process.argv.slice(2);
const client = await mqtt.connectAsync(url, { protocolVersion: Number(version) }, false);
const received = new Promise((resolve) => client.once("message", (_, payload) => resolve(payload)));

await client.subscribeAsync(`${topic}/ping`, { qos: 2 });
await client.publishAsync(`${topic}/pong`, "ready", { qos: 1 });
await client.publishAsync(`${topic}/pong`, await received, { qos: 2 });
await client.endAsync();
