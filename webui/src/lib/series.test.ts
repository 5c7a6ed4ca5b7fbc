import assert from "node:assert/strict";
import { test } from "node:test";
import type { History } from "../api/types";
import { toColumns } from "./series";

test("a line is broken where steps are missing", () => {
  const items = [0, 10, 60].map((s) => ({ time: new Date(s * 1000).toISOString(), clients: s }));
  assert.deepEqual(toColumns({ stepSeconds: 10, items } as History, ["clients"]), [
    [0, 10, 20, 60],
    [0, 10, null, 60],
  ]);
});
