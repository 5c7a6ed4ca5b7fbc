import assert from "node:assert/strict";
import { test } from "node:test";
import type { Message } from "../api/types";
import { Feed, LiveTree } from "./live";

const message = (topic: string, payload = "") => ({ topic, payload }) as Message;

test("a feed keeps the latest, and counts all", () => {
  const feed = new Feed(3);
  for (const topic of "abcde") feed.add(message(topic));
  assert.deepEqual(
    feed.newestFirst().map(({ message }) => message.topic),
    ["e", "d", "c"],
  );
  assert.equal(feed.received, 5);
});

test("a full tree counts new topics as skipped, and still follows the known", () => {
  const tree = new LiveTree(3);
  for (const topic of ["a/b", "a/c/d", "a/", "e"]) tree.add(message(topic));
  tree.add(message("a/b", "new"));
  assert.equal(tree.skipped, 2);
  assert.equal(tree.find("a/b")?.last?.payload, "new");
  assert.equal(tree.find("a")?.messages, 3);
  assert.equal(tree.find("a/")?.messages, 1);
  assert.equal(tree.find("a/c"), undefined);
});
