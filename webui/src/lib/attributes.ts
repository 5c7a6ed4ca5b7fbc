import type { NamedValue } from "../api/types";

export const toPairs = (attributes: Record<string, string>): NamedValue[] =>
  Object.entries(attributes).map(([name, value]) => ({ name, value }));

/** What makes `stored` into `pairs`, as the API merges it: null for those that go. */
export function attributesPatch(
  pairs: readonly NamedValue[],
  stored: Record<string, string> = {},
): Record<string, string | null> {
  return Object.fromEntries([
    ...Object.keys(stored).map((name) => [name, null]),
    ...pairs.filter(({ name, value }) => name || value).map(({ name, value }) => [name, value]),
  ]);
}

/** A name that two pairs have, which one object cannot hold. */
export const repeatedName = (pairs: readonly NamedValue[]): string | undefined =>
  pairs.find(({ name }, index) => name && pairs.findIndex((p) => p.name === name) < index)?.name;
