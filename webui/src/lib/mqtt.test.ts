import assert from "node:assert/strict";
import { test } from "node:test";
import { filterMatches } from "./mqtt";

test("a filter matches as it does in the broker", () => {
  const topics = ["a", "a/", "a/b", "a/b/c", "ab", "$SYS/b"];
  const matched = (filter: string) => topics.filter((topic) => filterMatches(filter, topic));
  assert.deepEqual(matched("#"), topics.slice(0, -1));
  assert.deepEqual(matched("a/#"), ["a", "a/", "a/b", "a/b/c"]);
  assert.deepEqual(matched("a/+/#"), ["a/", "a/b", "a/b/c"]);
  assert.deepEqual(matched("+/b"), ["a/b"]);
  assert.deepEqual(matched("$SYS/+"), ["$SYS/b"]);
});
