import type { Stats, Usage } from "../../api/types";
import { t } from "../../i18n";
import { formatBytes, formatCount, formatDate, formatPercent } from "../../lib/format";
import { href } from "../../lib/router";
import { Card, type Fact, Facts } from "../../ui/layout";
import { Badge, Meter } from "../../ui/status";

const LISTENER_NAMES: Record<string, string> = {
  "mqtt.tcp": "MQTT",
  "mqtt.tls": "MQTT · TLS",
  "mqtt.ws": "WebSocket",
  "mqtt.wss": "WebSocket · TLS",
  "web.addr": "HTTP",
  "web.tlsAddr": "HTTPS",
};

function UsageMeter({ label, usage }: { label: string; usage: Usage | null }) {
  if (!usage) return <Meter label={label} text={t("state.noData")} share={null} />;
  const text = `${formatBytes(usage.usedBytes)} / ${formatBytes(usage.totalBytes)}`;
  return <Meter label={label} text={text} share={usage.usedBytes / usage.totalBytes} />;
}

export function MachineCard({ machine }: { machine: Stats["machine"] }) {
  const { percent = null, cores = 0 } = machine.cpu ?? {};
  const load =
    percent === null
      ? t("state.noData")
      : `${formatPercent(percent)} · ${t("machine.cores", { count: cores })}`;
  return (
    <Card title={t("machine.title")}>
      <Meter label={t("machine.cpu")} text={load} share={percent === null ? null : percent / 100} />
      <UsageMeter label={t("machine.memory")} usage={machine.memory} />
      <UsageMeter label={t("machine.disk")} usage={machine.disk} />
    </Card>
  );
}

function certificateFacts({ certificate, attention }: Stats): Fact[] {
  if (!certificate) return [];
  const { subject, selfSigned, notAfter, daysLeft } = certificate;
  const urgent = attention.some(({ kind }) => kind === "certificate_expiry");
  const left = daysLeft < 0 ? t("state.expired") : t("certificate.daysLeft", { count: daysLeft });
  return [
    [t("certificate.title"), selfSigned ? t("certificate.selfSigned") : subject],
    [
      t("label.expires"),
      <>
        {formatDate(notAfter)} <Badge tone={urgent ? "bad" : "neutral"}>{left}</Badge>
      </>,
    ],
  ];
}

export function ListenersCard({ now }: { now: Stats }) {
  const listeners = (now.listeners ?? []).map(
    ({ name, address, state }): Fact => [
      LISTENER_NAMES[name] ?? name,
      <>
        <code>{address}</code>{" "}
        {state === "waiting" && <Badge tone="warn">{t("listeners.waiting")}</Badge>}
      </>,
    ],
  );
  return (
    <Card title={t("listeners.title")}>
      <Facts facts={[...listeners, ...certificateFacts(now)]} />
    </Card>
  );
}

function storeState({ store }: Stats): string {
  if (!store) return t("state.noData");
  return t(store.failing ? "store.failing" : store.enabled ? "store.on" : "store.off");
}

export function BrokerCard({ now }: { now: Stats }) {
  const { memoryBytes, ioThreads } = now.broker;
  const sources = now.authSources.map((name) => t(`auth.${name}`));
  const source = <a href={href(["settings", "auth"])}>{sources.join(" → ")}</a>;
  return (
    <Card title={t("settings.broker")}>
      <Facts
        facts={[
          [t("label.version"), now.version],
          [t("machine.memory"), memoryBytes ? formatBytes(memoryBytes) : t("state.noData")],
          [t("machine.ioThreads"), ioThreads ?? t("state.noData")],
          [t("store.title"), storeState(now)],
          [t("settings.auth"), source],
          [t("nav.users"), formatCount(now.users)],
        ]}
      />
    </Card>
  );
}
