import assert from "node:assert/strict";
import { test } from "node:test";
import type { History } from "../api/types";
import { seriesColumns, toColumns } from "./series";

test("a line is broken where steps are missing", () => {
  const items = [0, 10, 60].map((s) => ({ time: new Date(s * 1000).toISOString(), clients: s }));
  assert.deepEqual(toColumns({ stepSeconds: 10, items } as History, ["clients"]), [
    [0, 10, 20, 60],
    [0, 10, null, 60],
  ]);
});

test("readings are joined, except across a silence far longer than the usual", () => {
  const at = (s: number) => ({ time: new Date(s * 1000).toISOString(), count: 2 });
  const items = [0, 300, 900, 1200, 9200].map((s) => ({ ...at(s), min: -s - 1, mean: 1, max: s }));
  assert.deepEqual(seriesColumns({ items }), [
    [0, 300, 900, 1200, 5200, 9200],
    [1, 1, 1, 1, null, 1],
    [-1, -301, -901, -1201, null, -9201],
    [0, 300, 900, 1200, null, 9200],
  ]);
  assert.deepEqual(seriesColumns({ items: items.slice(0, 1) }), [[0], [1], [-1], [0]]);
});
