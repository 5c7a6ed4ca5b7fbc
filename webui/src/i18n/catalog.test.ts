import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import type { Catalog } from ".";
import en from "./en";
import ja from "./ja";
import ru from "./ru";
import { fill } from "./template";

const CATALOGS: Record<string, Catalog> = { en, ja, ru };
const PLURAL_FORMS: Record<string, number> = { en: 2, ja: 1, ru: 3 };

function readAll(directory: string, wanted: RegExp): string {
  return readdirSync(directory, { recursive: true, encoding: "utf8" })
    .filter((name) => wanted.test(name))
    .map((name) => readFileSync(`${directory}/${name}`, "utf8"))
    .join("\n");
}

const matches = (text: string, pattern: RegExp): string[] =>
  Array.from(text.matchAll(pattern), (match) => match[1] ?? "").sort();

/** Both differences at once, which reads better than a comparison of two long lists. */
function assertSameKeys(catalog: object, expected: string[]): void {
  const missing = expected.filter((key) => !Object.hasOwn(catalog, key));
  const surplus = Object.keys(catalog).filter((key) => !expected.includes(key));
  assert.deepEqual({ missing, surplus }, { missing: [], surplus: [] });
}

for (const [code, { texts, reasons }] of Object.entries(CATALOGS)) {
  test(`src/i18n/${code}/reasons.json has a sentence for each reason in proto-ipc/reasons`, () => {
    const tables = readAll("../proto-ipc/reasons", /\.def$/);
    assertSameKeys(reasons, matches(tables, /REASON\(\s*\w+,\s*"(\w+)"/g));
    for (const sentence of Object.values(reasons)) assert.match(sentence, /\S[.。]$/);
  });

  test(`src/i18n/${code}/texts.json has each text, with its placeholders and plural forms`, () => {
    assertSameKeys(texts, Object.keys(en.texts));
    for (const [key, english] of Object.entries(en.texts)) {
      const wanted = matches(english.split("|")[0] ?? "", /\{(\w+)\}/g);
      const forms = texts[key as keyof typeof texts].split("|");
      assert.equal(forms.length, english.includes("|") ? PLURAL_FORMS[code] : 1, key);
      for (const form of forms) {
        assert.notEqual(form, "", key);
        assert.deepEqual(matches(form, /\{(\w+)\}/g), wanted, key);
      }
    }
  });
}

const WORDINGS = Array.from(
  readFileSync("../adminsrv/http/errors.def", "utf8").matchAll(/^WORDING\((.*?")\)$/gms),
  ([, row = ""]) => JSON.parse(`[${row.replace(/"\s+"/g, "")}]`) as [string, string],
);

test("each error in errors.def is translated, with values that it has", () => {
  for (const { errors } of [ja, ru])
    assertSameKeys(
      errors,
      WORDINGS.map(([reason]) => reason),
    );
  for (const { errors } of Object.values(CATALOGS)) {
    for (const [reason, text] of Object.entries(errors)) {
      const rows = WORDINGS.filter(([name]) => name === reason);
      assert.notEqual(rows.length, 0, reason);
      for (const value of text.match(/\{\w+\}/g) ?? [])
        for (const [, wording] of rows) assert.ok(wording.includes(value), `${reason}: ${value}`);
    }
  }
});

test("each error in errors.def is still worded so in the C sources", () => {
  const source = ["adminsrv", "brokerd", "common", "proto-ipc"]
    .map((folder) => readAll(`../${folder}`, /(?<!_test)\.c$/))
    .join("")
    .replace(/"\s*(PRI\w+\s*)?"/g, "")
    .replaceAll('\\"', '"');
  // The first word may be an argument, as in "%s with white space".
  const parts = (wording: string): string[] => wording.replace(/^\w+ (?=.* )/, "").split(/\{\w+\}/);
  const lost = WORDINGS.filter(([, words]) => !parts(words).every((part) => source.includes(part)));
  assert.deepEqual(lost, []);
});

test("every text is used", () => {
  const source = readAll("src", /(?<!\.test)\.tsx?$/);
  // A key may be put together, as in `acl.${access}`; then each of its words is in the source.
  const built = matches(source, /\bt\(\s*`([^`]+)`/g).map(
    (template) => new RegExp(`^${template.replace(/\$\{[^}]+\}/g, "(\\w+)")}$`),
  );
  const isBuilt = (key: string): boolean =>
    built.some((pattern) =>
      pattern
        .exec(key)
        ?.slice(1)
        .every((word) => source.includes(word)),
    );
  const unused = Object.keys(en.texts).filter(
    (key) => !source.includes(`"${key}"`) && !isBuilt(key),
  );
  assert.deepEqual(unused, []);
});

test("a count chooses the language's plural form", () => {
  const say = (count: number): string => fill(ru.texts["machine.cores"], { count }, "ru");
  assert.deepEqual([1, 2, 5, 11, 21].map(say), [
    "1 ядро",
    "2 ядра",
    "5 ядер",
    "11 ядер",
    "21 ядро",
  ]);
  assert.equal(fill(en.texts["machine.cores"], { count: 1024 }, "en"), "1,024 cores");
});

test("a value is never read as a template", () => {
  assert.equal(fill("{a} {b}", { a: "{b}|$&", b: "x", count: 1 }, "en"), "{b}|$& x");
});
