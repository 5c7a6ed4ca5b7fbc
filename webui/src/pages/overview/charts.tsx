import { useMemo } from "preact/hooks";
import { url } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Figure, History } from "../../api/types";
import { type Key, t } from "../../i18n";
import {
  formatBytes,
  formatCompact,
  formatCount,
  formatPercent,
  formatRate,
} from "../../lib/format";
import { useParam } from "../../lib/router";
import { toColumns } from "../../lib/series";
import { Chart, type ChartShape } from "../../ui/chart";
import { Segmented } from "../../ui/controls";
import { Card } from "../../ui/layout";
import { Loaded } from "../../ui/loaded";

const REFRESH_MS = 10_000;
const SHORTEST_SPAN_S = 600;
const RANGE_HOURS = { "1h": 1, "6h": 6, "24h": 24, "7d": 7 * 24, "30d": 30 * 24 } as const;
const RANGES = Object.keys(RANGE_HOURS) as (keyof typeof RANGE_HOURS)[];

const DECIMAL = Array.from({ length: 10 }, (_, power) =>
  [1, 2, 5].map((n) => n * 10 ** power),
).flat();
const BINARY = Array.from({ length: 40 }, (_, power) => 2 ** power);

interface Plan extends Omit<ChartShape, "title" | "labels"> {
  readonly title: Key;
  readonly lines: Partial<Record<Figure, Key>>;
}

const PLANS: readonly Plan[] = [
  {
    title: "chart.messages",
    lines: {
      messagesReceived: "label.received",
      messagesSent: "label.sent",
      messagesDropped: "label.dropped",
    },
    format: formatRate,
    formatTick: formatCompact,
    steps: DECIMAL,
  },
  {
    title: "nav.clients",
    lines: { clients: "clients.connected", subscriptions: "nav.subscriptions" },
    format: formatCount,
    formatTick: formatCompact,
    steps: DECIMAL,
  },
  {
    title: "chart.traffic",
    lines: { bytesReceived: "label.received", bytesSent: "label.sent" },
    format: formatBytes,
    formatTick: formatBytes,
    steps: BINARY,
  },
  {
    title: "chart.machine",
    lines: { cpuPercent: "machine.cpu", memoryPercent: "machine.memory" },
    format: formatPercent,
    formatTick: formatPercent,
    steps: DECIMAL,
  },
];

function HistoryChart({ plan, history, hours }: { plan: Plan; history: History; hours: number }) {
  const { title, lines, ...scale } = plan;
  const view = useMemo(() => {
    const data = toColumns(history, Object.keys(lines) as Figure[]);
    // The server's clock decides: the browser's may be off.
    const max = data[0].at(-1) ?? Date.now() / 1000;
    // In its first hour a broker's few points would be a sliver at the edge.
    const age = Math.max(max - (data[0][0] ?? max), SHORTEST_SPAN_S);
    return { data, span: { min: max - (hours === 1 ? Math.min(age, 3600) : hours * 3600), max } };
  }, [history, lines, hours]);
  const labels = Object.values(lines).map((label) => t(label));
  return (
    <Card title={t(title)}>
      <Chart title={t(title)} labels={labels} {...scale} {...view} />
    </Card>
  );
}

export function Charts() {
  const [asked, setRange] = useParam("range");
  const range = RANGES.find((known) => known === asked) ?? "1h";
  const resource = useResource<History>(url("stats/history", { range }), { everyMs: REFRESH_MS });
  return (
    <>
      <div class="row spread section-head">
        <h2>{t("chart.history")}</h2>
        <Segmented
          label={t("chart.range")}
          value={range}
          options={RANGES.map((name) => [name, t(`range.${name}`)])}
          onChange={setRange}
        />
      </div>
      <Loaded resource={resource}>
        {(history) => (
          <div class="columns two">
            {PLANS.map((plan) => (
              <HistoryChart
                key={plan.title}
                plan={plan}
                history={history}
                hours={RANGE_HOURS[range]}
              />
            ))}
          </div>
        )}
      </Loaded>
    </>
  );
}
