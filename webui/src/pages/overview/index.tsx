import { stats } from "../../api/resource";
import type { Stats } from "../../api/types";
import { t } from "../../i18n";
import { formatBytes, formatDuration, formatKnown, formatRate } from "../../lib/format";
import { href } from "../../lib/router";
import { useStore } from "../../lib/store";
import { DropList } from "../../parts/drops";
import { PROBLEM_TYPES } from "../../parts/events";
import { Card, Page } from "../../ui/layout";
import { Loading } from "../../ui/loaded";
import { Stat } from "../../ui/status";
import { AttentionList } from "./attention";
import { Charts } from "./charts";
import { FirstSteps, isUnused } from "./first-steps";
import { BrokerCard, ListenersCard, MachineCard } from "./system";

type Known = number | null | undefined;

const note = (value: Known, say: (value: number) => string): string =>
  typeof value === "number" ? say(value) : "";
const perSecond = (bytes: number): string => t("unit.perSecond", { amount: formatBytes(bytes) });

function Figures({ now }: { now: Stats }) {
  const { clients, rates, queued } = now;
  return (
    <div class="stats">
      <Stat
        label={t("overview.connected")}
        value={formatKnown(clients?.connected)}
        note={note(clients?.offline, (count) => t("overview.offline", { count }))}
        href={href(["clients"])}
      />
      <Stat
        label={t("overview.in")}
        value={formatKnown(rates?.messagesReceived, formatRate)}
        note={note(rates?.bytesReceived, perSecond)}
        href={href(["topics"])}
      />
      <Stat
        label={t("overview.out")}
        value={formatKnown(rates?.messagesSent, formatRate)}
        note={note(rates?.bytesSent, perSecond)}
        href={href(["topics", "watch"])}
      />
      <Stat
        label={t("nav.subscriptions")}
        value={formatKnown(now.subscriptions)}
        href={href(["subscriptions"])}
      />
      <Stat
        label={t("topics.retained")}
        value={formatKnown(now.retained)}
        note={note(now.retainedBytes, formatBytes)}
        href={href(["topics", "retained"])}
      />
      <Stat
        label={t("label.queued")}
        value={formatKnown(queued?.messages)}
        note={note(now.delayed, (count) => t("overview.delayed", { count }))}
        href={href(["usage"])}
      />
    </div>
  );
}

function summary({ broker }: Stats): string {
  const { uptimeSeconds } = broker;
  return broker.up && typeof uptimeSeconds === "number"
    ? t("overview.uptime", { time: formatDuration(uptimeSeconds) })
    : t("health.down");
}

export function Overview() {
  const now = useStore(stats);
  if (!now) {
    return (
      <Page title={t("nav.overview")}>
        <Loading />
      </Page>
    );
  }
  const drops = now.drops ?? {};
  return (
    <Page title={t("nav.overview")} description={summary(now)}>
      <AttentionList items={now.attention} />
      {isUnused(now) && <FirstSteps />}
      <Figures now={now} />
      <Charts />
      <div class="columns three">
        <MachineCard machine={now.machine} />
        <ListenersCard now={now} />
        <BrokerCard now={now} />
      </div>
      {Object.keys(drops).length > 0 && (
        <Card
          title={t("drops.title")}
          description={t("overview.drops.text")}
          actions={
            <a href={href(["events"], { type: PROBLEM_TYPES })}>{t("overview.seeEvents")}</a>
          }
          flush
        >
          <DropList drops={drops} />
        </Card>
      )}
    </Page>
  );
}
