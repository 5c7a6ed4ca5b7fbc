import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { shellCommand } from "./shell";

test("a real shell reads each word back as it was", () => {
  const words = ["plain", "", "two words", "it's", "$HOME", "`date`", "a;b", "*", "~", '"', "a\nb"];
  const output = execFileSync("sh", ["-c", shellCommand(["printf", "%s\\0", ...words])]);
  assert.deepEqual(output.toString().split("\0"), [...words, ""]);
});
