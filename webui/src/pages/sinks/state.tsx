import { url } from "../../api/client";
import { LIVE_MS, useResource } from "../../api/resource";
import type { Sink } from "../../api/types";
import { t } from "../../i18n";
import { formatCount } from "../../lib/format";
import { href } from "../../lib/router";
import { LinkButton } from "../../ui/button";
import { Card, type Fact, Facts } from "../../ui/layout";
import { Ago, Badge, type Tone } from "../../ui/status";

const TONES: Record<Sink["state"], Tone> = {
  working: "good",
  idle: "info",
  failing: "bad",
  disabled: "neutral",
};
const OWN_COUNTERS = ["matched", "filtered", "duplicates", "setAside"] as const;

export function SinkState({ sink: { state, since, lastError } }: { sink: Sink }) {
  return (
    <div>
      <span class="row muted small">
        <Badge tone={TONES[state]} dot>
          {t(`sink.state.${state}`)}
        </Badge>
        {since && <Ago time={since} />}
      </span>
      {lastError && <p class="muted small">{lastError}</p>}
    </div>
  );
}

/** How a saved sink is doing, kept fresh. */
export function SinkFigures({ name }: { name: string }) {
  const { data } = useResource<Sink>(url(["sinks", name]), { everyMs: LIVE_MS });
  if (!data) return null;
  const count = (key: string) => {
    const value = data.counters[key];
    return value === undefined ? "" : formatCount(value);
  };
  const facts: Fact[] = [
    ...OWN_COUNTERS.map((key): Fact => [t(`sink.count.${key}`), count(key)]),
    [t("label.sent"), count("sent")],
    [t("label.queued"), count("queued")],
    [t("label.dropped"), count("dropped")],
  ];
  return (
    <Card>
      <div class="row spread">
        <SinkState sink={data} />
        {Boolean(data.counters.setAside) && (
          <LinkButton href={href(["sinks", name, "aside"])}>{t("aside.title")}</LinkButton>
        )}
      </div>
      <Facts facts={facts} />
    </Card>
  );
}
