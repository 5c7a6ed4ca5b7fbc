import assert from "node:assert/strict";
import { test } from "node:test";
import { formatBytes, formatDuration, formatRelative } from "./format";

test("bytes take the largest binary unit that fits", () => {
  const shown = [0, 1023, 1536, 2 ** 24, 2 ** 50].map((n) => formatBytes(n).replace("\u00a0", " "));
  assert.deepEqual(shown, ["0 B", "1,023 B", "1.5 KiB", "16 MiB", "1,024 TiB"]);
});

test("a duration has its two largest units", () => {
  const shown = [-1, 59, 60, 3725, 90_000].map(formatDuration);
  assert.deepEqual(shown, ["0 sec", "59 sec", "1 min", "1 hr 2 min", "1 day 1 hr"]);
});

test("a time is told from now, in either direction", () => {
  const now = Date.parse("2030-01-01T12:00:00Z");
  assert.equal(formatRelative("2030-01-01T11:55:00Z", now), "5 min. ago");
  assert.equal(formatRelative("2030-01-04T12:00:00Z", now), "in 3 days");
  assert.equal(formatRelative("2029-12-31T00:00:00Z", now), "36 hr. ago");
});
