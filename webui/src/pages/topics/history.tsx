// What a topic said before: a chart of one of its numbers, and its messages.

import { useEffect, useMemo, useState } from "preact/hooks";
import { request, requestTagged, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { useResource } from "../../api/resource";
import type { HistoryRule, Message, Series } from "../../api/types";
import { t } from "../../i18n";
import { formatDuration, formatMoment, formatReading } from "../../lib/format";
import { filterMatches } from "../../lib/mqtt";
import { href } from "../../lib/router";
import { seriesColumns } from "../../lib/series";
import { MessageDialog, PreviewButton, WHOLE_PAYLOAD } from "../../parts/message";
import { Button } from "../../ui/button";
import { Chart } from "../../ui/chart";
import { Segmented } from "../../ui/controls";
import { Select } from "../../ui/fields";
import { Card } from "../../ui/layout";
import { Loaded } from "../../ui/loaded";
import { Notice } from "../../ui/status";
import { type Column, PageTurner, Table } from "../../ui/table";
import { toast, toastFailure } from "../../ui/toast";

const RULES = url("rules/history");
const REFRESH = { everyMs: 5000 };
const ROWS = 10;
const POINTS = 240;
const HOUR_S = 3600;
const RANGE_HOURS = { "1h": 1, "6h": 6, "24h": 24, "7d": 7 * 24, "30d": 30 * 24, all: 0 } as const;
type Range = keyof typeof RANGE_HOURS;

function SeriesChart({ series, title }: { series: Series; title: string }) {
  const view = useMemo(() => {
    // The server's clock decides: the browser's may be off.
    const span = { min: Date.parse(series.from) / 1000, max: Date.parse(series.to) / 1000 };
    return { data: seriesColumns(series), span };
  }, [series]);
  const labels = [t("history.mean"), t("history.min"), t("history.max")];
  const formats = { format: formatReading, formatTick: formatReading };
  return <Chart title={title} labels={labels} banded {...formats} {...view} />;
}

function Numbers({ topic, keepSeconds }: { topic: string; keepSeconds: number }) {
  const [range, setRange] = useState<Range>("1h");
  const [field, setField] = useState("");
  const seconds = RANGE_HOURS[range] * HOUR_S || undefined;
  const resource = useResource<Series>(
    url("history/series", { filter: topic, field, seconds, points: POINTS }),
    REFRESH,
  );
  const fields = resource.data?.fields ?? [];
  useEffect(() => {
    if (fields[0] !== undefined && !fields.includes(field)) setField(fields[0]);
  }, [resource.data]);

  const ranges = (Object.keys(RANGE_HOURS) as Range[]).filter(
    (name) => name === "1h" || RANGE_HOURS[name] * HOUR_S < keepSeconds,
  );
  const nameOf = (name: string): string => name || t("label.value");
  return (
    <>
      <div class="row spread">
        <Segmented
          label={t("chart.range")}
          value={range}
          options={ranges.map((name) => [name, t(`range.${name}`)])}
          onChange={setRange}
        />
        {fields.some(Boolean) && (
          <div>
            <Select
              aria-label={t("history.field")}
              value={field}
              options={[...fields].sort().map((name) => [name, nameOf(name)])}
              onChange={setField}
            />
          </div>
        )}
      </div>
      <Loaded resource={resource}>
        {(series) => (
          <>
            {series.damagedFiles > 0 && <Notice tone="warn">{t("history.damaged")}</Notice>}
            {series.fields.length === 0 ? (
              <p class="placeholder">{t("history.noNumber")}</p>
            ) : (
              <SeriesChart series={series} title={nameOf(series.field)} />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

async function keepBranch(topic: string): Promise<void> {
  const { data, etag } = await requestTagged<HistoryRule[]>("GET", RULES);
  const filter = `${topic}/#`;
  if (!data.some((rule) => rule.filter === filter))
    await request("PUT", RULES, [...data, { filter }], { ifMatch: etag });
  toast(t("history.started", { filter }));
}

export function TopicHistory({ topic }: { topic: string }) {
  const rules = useResource<HistoryRule[]>(RULES);
  const query = { filter: topic, limit: ROWS, maxPayload: WHOLE_PAYLOAD };
  const past = usePaged<Message>("history", query, REFRESH);
  const [opened, open] = useState<Message | null>(null);
  if (!rules.data) return null;

  const matching = rules.data.filter((rule) => filterMatches(rule.filter, topic));
  const keepSeconds = Math.max(0, ...matching.map((rule) => rule.keepSeconds));
  const columns: Column<Message>[] = [
    { label: t("label.time"), kind: "main", cell: ({ time = "" }) => formatMoment(time) },
    {
      label: t("label.payload"),
      cell: (message) => <PreviewButton message={message} onOpen={() => open(message)} />,
    },
  ];
  return (
    <Card title={t("history.title")}>
      <div class="row spread">
        {keepSeconds > 0 ? (
          <a class="small" href={href(["rules", "history"])}>
            {t("history.kept", { time: formatDuration(keepSeconds) })}
          </a>
        ) : (
          <span class="muted small">{t("history.notKept")}</span>
        )}
        {!matching.some((rule) => rule.filter.endsWith("#")) && (
          <Button
            icon="clock"
            needs="admin"
            onClick={() => keepBranch(topic).then(rules.reload, toastFailure)}
          >
            {t("history.keep")}
          </Button>
        )}
      </div>
      <Loaded resource={past}>
        {({ items }) =>
          items.length === 0 ? (
            keepSeconds > 0 && <p class="placeholder">{t("history.none")}</p>
          ) : (
            <>
              <Numbers topic={topic} keepSeconds={keepSeconds || Infinity} />
              <Table columns={columns} rows={items} rowKey={(_, index) => index} />
              <div class="muted small">
                <PageTurner list={past} />
              </div>
            </>
          )
        }
      </Loaded>
      {opened && <MessageDialog message={opened} onClose={() => open(null)} />}
    </Card>
  );
}
