import assert from "node:assert/strict";
import { test } from "node:test";
import { Binding, moved } from "./binding";

test("a binding changes its own place, in a copy, and knows its path", () => {
  const before = { name: "a", acl: [{ filter: "x" }, { filter: "y" }] };
  let after = before;
  const root = new Binding(before, (change) => {
    after = change(after);
  });
  const filter = root.at("acl").items()[1]?.at("filter");
  filter?.set("z");
  assert.equal(filter?.path, "acl[1].filter");
  assert.deepEqual(after, { name: "a", acl: [{ filter: "x" }, { filter: "z" }] });
  assert.equal(before.acl[1]?.filter, "y");
});

test("an error finds its field, and no other", () => {
  const cases: [string, string, boolean][] = [
    ["sql.dsn", "mqttAuth.sql.dsn", true],
    ["[1].regex", "rewrite[1].regex", true],
    ["[1].regex", "[1].regex", true],
    ["alerts.to", "alerts.to[1]", true],
    ["acl[1].filter", "acl[11].filter", false],
    ["password", "currentPassword", false],
    ["jwt.secret", "jwt.secretBase64", false],
    ["", "", false],
  ];
  for (const [path, field, expected] of cases) {
    assert.equal(new Binding(0, () => {}, path).isNamedBy(field), expected, `${path} ${field}`);
  }
});

test("moving shifts what lies between", () => {
  assert.deepEqual(moved([1, 2, 3, 4], 0, 2), [2, 3, 1, 4]);
  assert.deepEqual(moved([1, 2, 3, 4], 3, 1), [1, 4, 2, 3]);
});
