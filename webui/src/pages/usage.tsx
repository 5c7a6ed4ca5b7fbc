import { request, url } from "../api/client";
import { FROM_BROKER, useResource } from "../api/resource";
import {
  type Backlog,
  type Loss,
  type Named,
  type Owner,
  SET_BY_USER,
  type Total,
  type UsageReport,
} from "../api/usage";
import { reasonText, t } from "../i18n";
import { formatBytes, formatCount, formatDuration } from "../lib/format";
import { ClientLink } from "../parts/links";
import { Button } from "../ui/button";
import { Card, Empty, Page } from "../ui/layout";
import { Loaded } from "../ui/loaded";
import { Ago, Badge, Meter } from "../ui/status";
import { type Column, Table } from "../ui/table";
import { toastFailure } from "../ui/toast";

function Totals({ totals }: { totals: Total[] }) {
  return (
    <div class="stack">
      {totals.map(({ name, used, limit }) => {
        const format = name.endsWith("Bytes") ? formatBytes : formatCount;
        return (
          <Meter
            key={name}
            label={t(`usage.${name}`)}
            text={`${format(used)} / ${limit ? format(limit) : t("broker.noLimit")}`}
            share={limit ? used / limit : null}
          />
        );
      })}
    </div>
  );
}

function Name({ kind, name }: Named) {
  if (kind === "client") return <ClientLink id={name} />;
  return <span class="name">{kind === "group" ? name : `${kind}:${name}`}</span>;
}

const nameKey = ({ kind, name }: Named): string => `${kind}:${name}`;

function nameColumns<T extends Named>(): Column<T>[] {
  return [
    { label: t("label.client"), kind: "main", cell: (row) => <Name {...row} /> },
    { label: t("usage.owner"), cell: ({ username }) => <span class="name">{username}</span> },
  ];
}

function Losses({ usage, onCleared }: { usage: UsageReport; onCleared: () => void }) {
  const clear = () => request("DELETE", url("usage/losses")).then(onCleared, toastFailure);
  const others = t("usage.losses.others", { count: usage.lostByOthers });
  return (
    <Card
      title={t("usage.losses")}
      description={`${t("usage.losses.text")} ${usage.lostByOthers ? others : ""}`}
      actions={
        <Button needs="operator" onClick={clear}>
          {t("usage.losses.clear")}
        </Button>
      }
      flush
    >
      <Table<Loss>
        rows={usage.losses}
        rowKey={nameKey}
        columns={[
          ...nameColumns<Loss>(),
          { label: t("usage.messages"), kind: "number", cell: (row) => formatCount(row.messages) },
          { label: t("usage.reason"), cell: ({ reason }) => reasonText(reason) },
          { label: t("usage.last"), cell: ({ lastAt }) => <Ago time={lastAt} /> },
        ]}
      />
    </Card>
  );
}

function Backlogs({ backlogs }: { backlogs: Backlog[] }) {
  if (backlogs.length === 0) return <Empty icon="done" title={t("usage.backlogs.empty")} />;
  return (
    <Table<Backlog>
      rows={backlogs}
      rowKey={nameKey}
      columns={[
        ...nameColumns<Backlog>(),
        {
          label: t("usage.state"),
          cell: ({ online }) => (
            <Badge tone={online ? "good" : "neutral"} dot>
              {t(online ? "clients.connected" : "clients.offline")}
            </Badge>
          ),
        },
        { label: t("usage.messages"), kind: "number", cell: (row) => formatCount(row.messages) },
        { label: t("usage.size"), kind: "number", cell: (row) => formatBytes(row.bytes) },
        {
          label: t("usage.oldest"),
          kind: "number",
          cell: (row) => formatDuration(row.oldestAgeSeconds),
        },
      ]}
    />
  );
}

const OWNER_BYTES = ["queuedBytes", "retainedBytes", "delayedBytes", "sessionBytes"] as const;

function ownerName({ source, username }: Owner): string {
  if (source === "anonymous" || source === "broker") return t(`usage.owner.${source}`);
  return source === "builtin" ? username : `${username} (${source})`;
}

function Owners({ owners }: { owners: Owner[] }) {
  return (
    <Table<Owner>
      rows={owners}
      rowKey={({ source, username }) => `${source}:${username}`}
      columns={[
        {
          label: t("usage.owner"),
          kind: "main",
          cell: (row) => <span class="name">{ownerName(row)}</span>,
        },
        ...OWNER_BYTES.map(
          (key): Column<Owner> => ({
            label: t(`usage.${key}`),
            kind: "number",
            cell: (row) => formatBytes(row[key]),
          }),
        ),
        {
          label: t("usage.offlineSessions"),
          kind: "number",
          cell: (row) => formatCount(row.offlineSessions),
        },
      ]}
    />
  );
}

export function Usage() {
  const resource = useResource<UsageReport>(url("usage"), FROM_BROKER);
  return (
    <Page title={t("nav.usage")} description={t("usage.text")}>
      <Loaded resource={resource}>
        {(usage) => (
          <>
            {usage.losses.length > 0 && <Losses usage={usage} onCleared={resource.reload} />}
            <div class="columns">
              <Card title={t("usage.limits")} description={t("usage.limits.text")}>
                <Totals totals={usage.totals.filter(({ name }) => SET_BY_USER.includes(name))} />
              </Card>
              <Card
                title={t("usage.memory")}
                description={t("usage.memory.text", {
                  size: usage.maxMemoryBytes
                    ? formatBytes(usage.maxMemoryBytes)
                    : t("broker.noLimit"),
                })}
              >
                <Totals totals={usage.totals.filter(({ name }) => !SET_BY_USER.includes(name))} />
              </Card>
            </div>
            <Card title={t("usage.backlogs")} flush>
              <Backlogs backlogs={usage.backlogs} />
            </Card>
            {usage.owners.length > 0 && (
              <Card title={t("usage.owners")} description={t("usage.owners.text")} flush>
                <Owners owners={usage.owners} />
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
