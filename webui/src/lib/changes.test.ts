import assert from "node:assert/strict";
import { test } from "node:test";
import { bothEdits, changedMembers, differences, rebase, sameJson } from "./changes";

test("the order of members does not count, and that of items does", () => {
  assert.ok(sameJson({ a: 1, b: [1, 2] }, { b: [1, 2], a: 1 }));
  assert.ok(!sameJson([1, 2], [2, 1]));
  assert.ok(!sameJson({ a: 1 }, { a: 1, b: null }));
});

test("only changed members are sent, and a list whole", () => {
  const saved = { same: { a: 1 }, part: { a: 1, b: 1 }, list: [1, 2] };
  const draft = { same: { a: 1 }, part: { a: 1, b: 2 }, list: [1, 3] };
  assert.deepEqual(changedMembers(saved, draft), { part: { b: 2 }, list: [1, 3] });
  assert.deepEqual(
    differences(saved, draft).map(({ path }) => path),
    ["part.b", "list"],
  );
});

test("a draft keeps its own changes, and takes the others", () => {
  const base = { mine: 0, theirs: 0, both: 0, list: ["a", "b"] };
  const mine = { mine: 1, theirs: 0, both: 1, list: ["allow", "a", "b", "new"] };
  const theirs = { mine: 0, theirs: 2, both: 2, list: ["deny", "a", "new"] };
  const merged = { mine: 1, theirs: 2, both: 1, list: ["deny", "allow", "a", "new"] };
  assert.deepEqual(rebase(base, mine, theirs, bothEdits), merged);
  assert.deepEqual(rebase(base, mine, theirs).list, mine.list);
});

test("merged lists lose no addition and undo no removal, for random edits", () => {
  let seed = 15;
  const below = (limit: number): number => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % limit;
  };
  const edit = (list: string[], side: string): string[] => {
    const edited = list.filter(() => below(4) > 0);
    for (let n = below(4); n > 0; n--) edited.splice(below(edited.length + 1), 0, `${side}${n}`);
    return edited;
  };
  for (let round = 0; round < 2000; round++) {
    const base = Array.from({ length: below(8) }, (_, n) => `base${n}`);
    const [mine, theirs] = [edit(base, "mine"), edit(base, "theirs")];
    const merged = bothEdits(base, mine, theirs) as string[];
    const survives = (item: string): boolean =>
      !base.includes(item) || (mine.includes(item) && theirs.includes(item));
    assert.ok(merged.every(survives));
    for (const side of [mine, theirs]) {
      const inOrder = merged.filter((item) => side.includes(item));
      assert.deepEqual(inOrder, side.filter(survives));
    }
    const repeating = () => Array.from({ length: below(8) }, () => below(3));
    const [before, after] = [repeating(), repeating()];
    assert.deepEqual(bothEdits(before, before, after), after);
    assert.deepEqual(bothEdits(before, after, before), after);
    assert.deepEqual(bothEdits(before, after, after), after);
  }
});
