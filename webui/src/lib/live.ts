// What is kept of live traffic. Both collectors are bounded, and count what they let go.

import type { Message } from "../api/types";

export interface Numbered {
  readonly serial: number;
  readonly message: Message;
}

/** The latest messages. */
export class Feed {
  received = 0;
  /** Left out by the server. */
  skipped = 0;
  #ring: Numbered[] = [];

  constructor(readonly capacity: number) {}

  add(message: Message): void {
    this.#ring[this.received % this.capacity] = { serial: this.received, message };
    this.received++;
  }

  skip(count: number): void {
    this.skipped += count;
  }

  newestFirst(): Numbered[] {
    return [...this.#ring].sort((a, b) => b.serial - a.serial);
  }
}

export class LiveNode {
  readonly children = new Map<string, LiveNode>();
  last: Message | null = null;
  /** Seen here and below. */
  messages = 0;
}

/** The last message of each topic, in at most `capacity` nodes. */
export class LiveTree {
  readonly root = new LiveNode();
  /** Left out by the server, or for want of room here. */
  skipped = 0;
  #nodes = 0;

  constructor(readonly capacity: number) {}

  add(message: Message): void {
    const levels = message.topic.split("/");
    const path = this.#descend(levels);
    const missing = levels.slice(path.length - 1);
    if (this.#nodes + missing.length > this.capacity) {
      this.skipped++;
      return;
    }
    this.#nodes += missing.length;
    let node = path.at(-1) ?? this.root;
    for (const level of missing) {
      const child = new LiveNode();
      node.children.set(level, child);
      path.push(child);
      node = child;
    }
    node.last = message;
    for (const above of path) above.messages++;
  }

  skip(count: number): void {
    this.skipped += count;
  }

  /** After a gap in the stream, any of the values may be out of date. */
  resume(): void {
    const nodes = [this.root];
    for (const node of nodes) {
      node.last = null;
      nodes.push(...node.children.values());
    }
  }

  find(topic: string): LiveNode | undefined {
    const levels = topic.split("/");
    return this.#descend(levels)[levels.length];
  }

  /** The root, and the nodes of as many levels as exist. */
  #descend(levels: readonly string[]): LiveNode[] {
    const path = [this.root];
    for (const level of levels) {
      const child = path.at(-1)?.children.get(level);
      if (!child) break;
      path.push(child);
    }
    return path;
  }
}
