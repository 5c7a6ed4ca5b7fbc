// Numbers and times in the chosen language.

import { language } from "../i18n";

export const NO_VALUE = "–";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const TIME_UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

/** Makes a formatter once per language: making one costs far more than using it. */
function perLanguage<T>(make: (locale: string) => T): () => T {
  const made: Record<string, T> = {};
  return () => (made[language.value] ??= make(language.value));
}

function numbers(options: Intl.NumberFormatOptions): (value: number) => string {
  const formatter = perLanguage((locale) => new Intl.NumberFormat(locale, options));
  return (value) => formatter().format(value);
}

function dates(options: Intl.DateTimeFormatOptions): (time: string | number) => string {
  const formatter = perLanguage(
    (locale) => new Intl.DateTimeFormat(locale, { ...options, hourCycle: "h23" }),
  );
  return (time) => formatter().format(new Date(time));
}

export const formatCount = numbers({ maximumFractionDigits: 0 });
export const formatCompact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const formatReading = numbers({ maximumSignificantDigits: 7 });
const formatFraction = numbers({ maximumFractionDigits: 1 });
const formatRatio = numbers({ style: "percent", maximumFractionDigits: 1 });

export const formatDate = dates({ dateStyle: "medium" });
export const formatDateTime = dates({ dateStyle: "medium", timeStyle: "medium" });
export const formatTime = dates({ timeStyle: "medium" });
export const formatMinute = dates({ timeStyle: "short" });
export const formatDay = dates({ month: "short", day: "numeric" });

/** A figure that is not known is not zero. */
export const formatKnown = (value: number | null | undefined, format = formatCount): string =>
  typeof value === "number" ? format(value) : NO_VALUE;

export const formatPercent = (percent: number): string => formatRatio(percent / 100);
export const formatRate = (rate: number): string =>
  rate < 100 ? formatFraction(rate) : formatCount(rate);

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  const amount = bytes / 1024 ** power;
  return `${power === 0 ? formatCount(amount) : formatRate(amount)}\u00a0${BYTE_UNITS[power]}`;
}

const SPANS = TIME_UNITS.map(([unit, size]) => ({
  size,
  format: numbers({ style: "unit", unit, unitDisplay: "short" }),
}));

/** The two largest units: "2 hr 5 min". */
export function formatDuration(seconds: number): string {
  let rest = Math.max(Math.round(seconds), 0);
  const first = SPANS.findIndex(({ size }) => size <= Math.max(rest, 1));
  return SPANS.slice(first, first + 2)
    .flatMap(({ size, format }, index) => {
      const amount = Math.floor(rest / size);
      rest %= size;
      return index === 0 || amount > 0 ? [format(amount)] : [];
    })
    .join(" ");
}

const relative = perLanguage(
  (locale) => new Intl.RelativeTimeFormat(locale, { numeric: "auto", style: "short" }),
);

/** "5 min. ago" or "in 3 days". A unit is used from two of it: 36 hours are not "2 days". */
export function formatRelative(time: string, now = Date.now()): string {
  const seconds = (Date.parse(time) - now) / 1000;
  const [unit, size] = TIME_UNITS.find(([, size]) => 2 * size <= Math.abs(seconds)) ?? [
    "second",
    1,
  ];
  return relative().format(Math.round(seconds / size), unit);
}

export const isToday = (time: string): boolean =>
  new Date(time).toDateString() === new Date().toDateString();

/** The time of day for today, and the date as well for any other day. */
export function formatMoment(time: string): string {
  return isToday(time) ? formatTime(time) : `${formatDay(time)} ${formatTime(time)}`;
}
