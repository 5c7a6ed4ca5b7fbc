import type { Figure, History, Series } from "../api/types";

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

const SILENCE_FACTOR = 5;

/** Mean, minimum and maximum. A silence far longer than the topic's usual one breaks the line. */
export function seriesColumns({
  items,
}: Pick<Series, "items">): [number[], ...(number | null)[][]] {
  const times = items.map(({ time }) => Date.parse(time) / 1000);
  const gaps = times.map((seconds, index) => seconds - (times[index - 1] ?? seconds));
  const usual = gaps.slice(1).sort((a, b) => a - b)[Math.floor((gaps.length - 1) / 2)] ?? 0;
  const points = items.flatMap((item, index) => {
    const [seconds = 0, gap = 0] = [times[index], gaps[index]];
    const silence =
      gap > SILENCE_FACTOR * usual ? [{ seconds: seconds - gap / 2, item: null }] : [];
    return [...silence, { seconds, item }];
  });
  return [
    points.map(({ seconds }) => seconds),
    ...(["mean", "min", "max"] as const).map((key) =>
      points.map(({ item }) => item?.[key] ?? null),
    ),
  ];
}
