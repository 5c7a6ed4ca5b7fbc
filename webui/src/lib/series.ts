import type { Figure, History } from "../api/types";

/** Columns for a chart. The API leaves out steps without data; a null there breaks the line. */
export function toColumns(
  { items, stepSeconds }: History,
  figures: readonly Figure[],
): [number[], ...(number | null)[][]] {
  const points = items.flatMap((item, index) => {
    const seconds = Date.parse(item.time) / 1000;
    const before = Date.parse(items[index - 1]?.time ?? item.time) / 1000;
    const gap = seconds - before > 1.5 * stepSeconds;
    return [...(gap ? [{ seconds: before + stepSeconds, item: null }] : []), { seconds, item }];
  });
  return [
    points.map(({ seconds }) => seconds),
    ...figures.map((figure) => points.map(({ item }) => item?.[figure] ?? null)),
  ];
}
