import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { scenario } from "./support/dashboard.js";

/** An identity provider with one key, and a token for `claims`. */
async function startProvider(claims) {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const keys = [{ ...publicKey.export({ format: "jwk" }), kid: "1" }];
  const server = createServer((_, reply) => reply.end(JSON.stringify({ keys })));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const signed = [{ alg: "ES256", typ: "at+jwt", kid: "1" }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  const signature = sign("sha256", Buffer.from(signed), {
    key: privateKey,
    dsaEncoding: "ieee-p1363",
  });
  const token = `${signed}.${signature.toString("base64url")}`;
  return { url: `http://127.0.0.1:${server.address().port}/keys`, token };
}

scenario(
  "tokens are added beside the built-in users, who stay connected",
  {},
  async ({ ui, product }) => {
    const device = await product.connect(await product.addUser("device"));
    const { url, token } = await startProvider({ iss: "us", aud: "mqtt", sub: "person" });
    await ui.open("settings/auth");
    await ui.press("Several", "radio");
    await ui.press("Add a source");
    await ui.choose("Signatures are checked with", "The provider’s key set");
    await ui.fill({ "Key set (JWKS URL)": url, "Issuer (iss)": "us", "Audience (aud)": "mqtt" });
    assert.deepEqual(await ui.barriers(), []);
    await ui.picture("chain");
    await ui.press("Save");
    await ui.shows("Clients that would be disconnected: 0");
    await ui.confirm("Switch");
    await ui.lacks("Unsaved changes");
    assert.deepEqual(await product.api("GET", "settings/auth"), {
      backend: "chain",
      chain: ["builtin", "jwt"],
      jwt: { jwksUrl: url, issuer: "us", audience: "mqtt" },
    });
    assert.ok((await product.connect({ username: "any", password: token })).connected);
    assert.ok(device.connected);
  },
);

scenario(
  "a user for a certificate, and anonymous clients from one network",
  {},
  async ({ ui, product }) => {
    await ui.open("users?new=1");
    await ui.fill({ "User name": "meter" });
    await ui.press("Certificate only", "checkbox");
    await ui.press("Create user");
    await ui.shows("“meter” is ready");
    assert.equal((await product.api("GET", "users/meter")).noPassword, true);

    await ui.open("settings/access");
    await ui.press("Let clients connect without credentials", "checkbox");
    await ui.fill({ "Only from these addresses": "127.0.0.1, 10.0.0.0/8" });
    await ui.choose("A client with an unknown name", "Counts as anonymous");
    await ui.picture("anonymous");
    await ui.save();
    assert.ok((await product.connect({ username: "firmware", password: "fixed" })).connected);
  },
);

scenario(
  "a device without a session is listed as offline until it is forgotten",
  {},
  async ({ ui, product }) => {
    const user = await product.addUser("meter");
    await (await product.connect({ ...user, clientId: "meter-17" })).endAsync();
    await ui.open("clients?state=away");
    await ui.shows("meter-17");
    assert.deepEqual(await ui.barriers(), []);
    await ui.picture("offline-devices");
    await ui.open("users");
    await ui.shows("Last seen");
    await ui.lacks("Not seen");
    await ui.open("users/meter");
    await ui.shows("Last seen:");
    await ui.picture("last-seen");
    await ui.open("clients?state=away");
    await ui.press("Forget meter-17");
    await ui.confirm("Forget");
    await ui.shows("No device is offline");
  },
);
