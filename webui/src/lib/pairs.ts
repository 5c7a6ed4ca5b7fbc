// Names with values, as a form's list and as the API's object.

import type { NamedValue } from "../api/types";

export const toPairs = (map: Record<string, unknown> = {}): NamedValue[] =>
  Object.entries(map).map(([name, value]) => ({ name, value: String(value) }));

/** Without the rows that are blank. */
export const toMap = (pairs: readonly NamedValue[]): Record<string, string> =>
  Object.fromEntries(
    pairs.filter((pair) => pair.name || pair.value).map((pair) => [pair.name, pair.value]),
  );
