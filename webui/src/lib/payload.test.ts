import assert from "node:assert/strict";
import { test } from "node:test";
import { hexToBase64, previewPayload, renderPayload } from "./payload";

const text = (payload: string) => renderPayload({ payload, encoding: "text" });
const binary = (bytes: Buffer) =>
  renderPayload({ payload: bytes.toString("base64"), encoding: "base64" });

/** The same values on every run. */
function seeded(): (below: number) => number {
  let state = 1;
  return (below) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % below;
  };
}

function randomJson(next: (below: number) => number, depth: number): unknown {
  const word = (): string =>
    Array.from({ length: next(6) }, () => '{}[],:" \\\né'[next(11)]).join("");
  const many = <T>(make: () => T): T[] => Array.from({ length: next(4) }, make);
  const makers = [
    word,
    () => next(1000) / 8,
    () => null,
    () => many(() => randomJson(next, depth - 1)),
    () => Object.fromEntries(many(() => [word(), randomJson(next, depth - 1)])),
  ];
  return makers[next(depth > 0 ? 5 : 3)]?.();
}

test("JSON is indented as JSON.stringify would, however it was spaced", () => {
  const next = seeded();
  for (let round = 0; round < 500; round++) {
    const value = [randomJson(next, 4)];
    assert.equal(text(JSON.stringify(value, null, next(5))).text, JSON.stringify(value, null, 2));
  }
});

test("numbers and repeated keys stay as they were sent", () => {
  assert.equal(
    text('{"n":9007199254740993,"n":1.50}').text,
    '{\n  "n": 9007199254740993,\n  "n": 1.50\n}',
  );
});

test("deep nesting does not multiply the size", () => {
  assert.ok(text("[".repeat(2000) + "]".repeat(2000)).text.length < 4000 * 60);
});

test("whatever is not a JSON document is text", () => {
  for (const payload of ["21.5", "ON", '{"a":', "null", ""]) {
    assert.deepEqual(text(payload), { kind: "text", text: payload, cut: false });
  }
});

test("binary is a hex dump, cut when long", () => {
  assert.equal(binary(Buffer.from([0xff, 0, 0x41])).text, `0000  ${"ff 00 41".padEnd(23)}  ..A`);
  assert.equal(binary(Buffer.alloc(4096)).cut, false);
  assert.equal(binary(Buffer.alloc(4097)).cut, true);
});

test("a preview is one short line", () => {
  assert.equal(previewPayload({ payload: "a\n  b", encoding: "text" }), "a b");
  assert.equal(
    previewPayload({ payload: "x".repeat(999), encoding: "text" }),
    `${"x".repeat(160)}…`,
  );
});

test("hex is read in either case, with any spacing, in whole bytes only", () => {
  assert.equal(hexToBase64(" de AD\r\nbeef"), Buffer.from("deadbeef", "hex").toString("base64"));
  assert.equal(hexToBase64("abc"), null);
  assert.equal(hexToBase64("0x"), null);
});
