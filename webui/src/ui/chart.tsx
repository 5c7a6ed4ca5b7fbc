import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { t } from "../i18n";
import { formatDateTime, formatDay, formatMinute, formatTime, NO_VALUE } from "../lib/format";
import { useStore } from "../lib/store";
import { theme } from "../lib/theme";

const HEIGHT = 180;
const DIGIT_WIDTH = 7;
const DAY_S = 86_400;

export interface ChartShape {
  readonly title: string;
  readonly labels: readonly string[];
  readonly format: (value: number) => string;
  /** For the axis, where room is short. */
  readonly formatTick: (value: number) => string;
  /** The steps that the axis may take; without them, any. */
  readonly steps?: readonly number[];
  /** The columns are a mean, a minimum and a maximum: a line in a band, on an axis that fits them. */
  readonly banded?: boolean;
}

interface ChartProps extends ChartShape {
  /** Unix seconds, then a column of values for each label; null is a gap. */
  data: uPlot.AlignedData;
  /** The time axis, in Unix seconds. */
  span: { min: number; max: number };
}

const tickFormat = (step: number) =>
  step < 60 ? formatTime : step < DAY_S ? formatMinute : formatDay;

/** Those that no line leads to, or all of a handful. */
function lonePoints(plot: uPlot, column: number): number[] {
  const values: (number | null | undefined)[] = Array.from(plot.data[column] ?? []);
  const absent = (index: number): boolean => typeof values[index] !== "number";
  return [...values.keys()].filter(
    (index) => !absent(index) && (values.length < 10 || (absent(index - 1) && absent(index + 1))),
  );
}

function plotOptions(shape: ChartShape, element: HTMLElement): uPlot.Options {
  const style = getComputedStyle(element);
  const token = (name: string): string => style.getPropertyValue(name).trim();
  const axis = {
    stroke: token("--ink-soft"),
    font: `11px ${style.fontFamily}`,
    ticks: { show: false },
  };
  const time: uPlot.Series = {
    label: t("label.time"),
    class: "chart-time",
    value: (_, seconds) => (seconds === null ? "" : formatDateTime(seconds * 1000)),
  };
  const line = (label: string, index: number): uPlot.Series => ({
    label,
    stroke: token(`--series-${index + 1}`),
    fill: `${token(`--series-${index + 1}`)}14`,
    width: 1.5,
    points: { show: (plot) => plot.data[0].length < 4, size: 5 },
    // Away from the pointer the legend shows the latest value.
    value: (plot, value, column, at) => {
      const shown = at === null ? plot.data[column]?.[plot.data[0].length - 1] : value;
      return typeof shown === "number" ? shape.format(shown) : NO_VALUE;
    },
  });
  const band = `${token("--series-1")}33`;
  const bandLine = (label: string, index: number): uPlot.Series => ({
    ...line(label, index),
    stroke: token("--series-1"),
    fill: undefined,
    width: index === 0 ? 1.5 : 0.01,
    points: { show: index === 0, size: 5, fill: token("--series-1"), filter: lonePoints },
  });
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [10, 14, 0, 0],
    cursor: { y: false, drag: { x: false }, bind: { dblclick: () => null } },
    legend: {
      markers: {
        width: 0,
        fill: (_, column) => (shape.banded && column > 1 ? band : token(`--series-${column}`)),
      },
    },
    scales: shape.banded
      ? {}
      : { y: { range: (_, __, max) => [0, Math.max((max ?? 0) * 1.1, 4)] } },
    series: [time, ...shape.labels.map(shape.banded ? bandLine : line)],
    bands: shape.banded ? [{ series: [3, 2], fill: band }] : [],
    axes: [
      {
        ...axis,
        size: 28,
        space: 70,
        grid: { show: false },
        values: (_, ticks, __, ___, step) =>
          ticks.map((seconds) => tickFormat(step)(seconds * 1000)),
      },
      {
        ...axis,
        size: (_, labels) =>
          12 + DIGIT_WIDTH * Math.max(2, ...(labels ?? []).map((label) => label.length)),
        space: 26,
        ...(shape.steps && { incrs: [...shape.steps] }),
        grid: { stroke: token("--line"), width: 1 },
        values: (_, ticks) => ticks.map(shape.formatTick),
      },
    ],
  };
}

export function Chart({ data, span, ...shape }: ChartProps) {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const colours = useStore(theme);

  useEffect(() => {
    const element = frame.current;
    if (!element) return undefined;
    const made = new uPlot(plotOptions(shape, element), data, element);
    const observer = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [colours]);

  useEffect(() => {
    plot.current?.batch((made: uPlot) => {
      made.setData(data);
      made.setScale("x", span);
    });
  }, [data, span, colours]);

  return <figure ref={frame} class="chart" aria-label={shape.title} />;
}
