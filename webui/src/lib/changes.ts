// Comparing and merging JSON values: what a draft changes, and how it goes on from a newer version.

type Members = Record<string, unknown>;

const isObject = (value: unknown): value is Members =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const keysOf = (...objects: Members[]): string[] => [...new Set(objects.flatMap(Object.keys))];

/** The order of an object's members does not count. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, index) => sameJson(item, b[index]));
  return isObject(a) && isObject(b) && keysOf(a, b).every((key) => sameJson(a[key], b[key]));
}

/** The members of `draft` that differ from `saved`, at any depth: the body of a PATCH. */
export function changedMembers<T extends object>(saved: T, draft: T): Partial<T> {
  const entries = Object.entries(draft).flatMap(([key, value]) => {
    const before = saved[key as keyof T];
    if (sameJson(before, value)) return [];
    return [[key, isObject(before) && isObject(value) ? changedMembers(before, value) : value]];
  });
  return Object.fromEntries(entries);
}

export interface Difference {
  /** As a Binding spells it. A list differs as a whole. */
  readonly path: string;
  readonly before: unknown;
  readonly after: unknown;
}

export function differences(before: unknown, after: unknown, path = ""): Difference[] {
  if (!isObject(before) || !isObject(after))
    return sameJson(before, after) ? [] : [{ path, before, after }];
  return keysOf(before, after).flatMap((key) =>
    differences(before[key], after[key], path === "" ? key : `${path}.${key}`),
  );
}

interface ListEdits<T> {
  /** Positions in the old list. */
  readonly removed: Set<number>;
  /** New items, by the position in the old list of the item that they come before. */
  readonly added: T[][];
}

/** The fewest removals and additions, by longest common subsequence. A move is one of each. */
export function listEdits<T>(before: readonly T[], after: readonly T[]): ListEdits<T> {
  const width = after.length + 1;
  const lengths = new Uint32Array((before.length + 1) * width);
  const common = (i: number, j: number): number => lengths[i * width + j] ?? 0;
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      lengths[i * width + j] = sameJson(before[i], after[j])
        ? common(i + 1, j + 1) + 1
        : Math.max(common(i + 1, j), common(i, j + 1));
    }
  }
  const removed = new Set<number>();
  const added = Array.from({ length: before.length + 1 }, (): T[] => []);
  let i = 0;
  for (const [j, item] of after.entries()) {
    while (i < before.length && !sameJson(before[i], item) && common(i + 1, j) >= common(i, j + 1))
      removed.add(i++);
    if (i < before.length && sameJson(before[i], item)) i++;
    else added[i]?.push(item);
  }
  while (i < before.length) removed.add(i++);
  return { removed, added };
}

type ListMerger = (base: unknown[], mine: unknown[], theirs: unknown[]) => unknown[];

/** Both sides' removals and additions. Where both add, theirs come first, and so go on deciding. */
export const bothEdits: ListMerger = (base, mine, theirs) => {
  const [my, their] = [listEdits(base, mine), listEdits(base, theirs)];
  return their.added.flatMap((added, index) => [
    ...added,
    ...(my.added[index] ?? []).filter((item) => !added.some((other) => sameJson(item, other))),
    ...(my.removed.has(index) || their.removed.has(index) ? [] : base.slice(index, index + 1)),
  ]);
};

/** `theirs`, with what `mine` has changed since `base`. Where both changed a value, mine counts. */
export function rebase<T>(base: T, mine: T, theirs: T, mergeLists?: ListMerger): T {
  if (sameJson(base, mine)) return theirs;
  if (mergeLists && Array.isArray(base) && Array.isArray(mine) && Array.isArray(theirs))
    return mergeLists(base, mine, theirs) as T;
  if (!isObject(base) || !isObject(mine) || !isObject(theirs)) return mine;
  return Object.fromEntries(
    keysOf(theirs, mine).map((key) => [key, rebase(base[key], mine[key], theirs[key], mergeLists)]),
  ) as T;
}
