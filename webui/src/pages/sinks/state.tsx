import { url } from "../../api/client";
import { LIVE_MS, useResource } from "../../api/resource";
import type { Sink } from "../../api/types";
import { t } from "../../i18n";
import { formatCount, NO_VALUE } from "../../lib/format";
import { href } from "../../lib/router";
import { Ago, Badge, Stat, type Tone } from "../../ui/status";

const TONES: Record<Sink["state"], Tone> = {
  working: "good",
  idle: "info",
  failing: "bad",
  standby: "info",
  disabled: "neutral",
};

export function SinkState({ sink: { state, node, since, lastError } }: { sink: Sink }) {
  return (
    <div>
      <span class="row muted small">
        <Badge tone={TONES[state]} dot>
          {t(`sink.state.${state}`)}
        </Badge>
        {since && <Ago time={since} />}
      </span>
      {node && state !== "disabled" && (
        <p class="muted small">{t("cluster.runsOn", { name: node })}</p>
      )}
      {lastError && <p class="muted small">{lastError}</p>}
    </div>
  );
}

/** How a saved sink is doing, kept fresh. */
export function SinkFigures({ name }: { name: string }) {
  const { data } = useResource<Sink>(url(["sinks", name]), { everyMs: LIVE_MS });
  if (!data) return null;
  const { counters } = data;
  const count = (key: string) =>
    counters[key] === undefined ? NO_VALUE : formatCount(counters[key]);
  const note = (key: "filtered" | "duplicates") =>
    counters[key] ? `${t(`sink.count.${key}`)}: ${count(key)}` : undefined;
  return (
    <>
      <SinkState sink={data} />
      <div class="stats five">
        <Stat label={t("sink.count.matched")} value={count("matched")} note={note("filtered")} />
        <Stat label={t("label.sent")} value={count("sent")} note={note("duplicates")} />
        <Stat label={t("label.queued")} value={count("queued")} />
        <Stat
          label={t("sink.count.setAside")}
          value={count("setAside")}
          href={href(["sinks", name, "aside"])}
        />
        <Stat label={t("label.dropped")} value={count("dropped")} />
      </div>
    </>
  );
}
