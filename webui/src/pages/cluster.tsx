import { request, url } from "../api/client";
import { LIVE_MS, stats, useResource } from "../api/resource";
import type { ClusterNode, ClusterReport, Nats } from "../api/types";
import { t } from "../i18n";
import { formatBytes, formatCount, NO_VALUE } from "../lib/format";
import { useStore } from "../lib/store";
import { Button, IconButton } from "../ui/button";
import { confirm } from "../ui/dialog";
import { Card, Facts, Page } from "../ui/layout";
import { Loaded } from "../ui/loaded";
import { Ago, Badge, Notice, type Tone } from "../ui/status";
import { actionsColumn, type Column, Table } from "../ui/table";
import { toastFailure } from "../ui/toast";
import { AttentionList } from "./overview/attention";

type State = ClusterReport["state"] | ClusterNode["state"];

const TONES: Record<State, Tone> = {
  serving: "good",
  draining: "info",
  joining: "warn",
  waiting: "warn",
  lagging: "warn",
  left: "neutral",
  lost: "bad",
  halted: "bad",
};

function StateBadge({ state }: { state: State }) {
  return (
    <Badge tone={TONES[state]} dot>
      {t(`cluster.state.${state}`)}
    </Badge>
  );
}

const isGone = ({ state }: ClusterNode): boolean => state === "left" || state === "lost";

function figure(label: string, key: "clients" | "messagesReceived" | "lag"): Column<ClusterNode> {
  return {
    label,
    kind: "number",
    cell: (node) => (isGone(node) ? NO_VALUE : formatCount(node[key])),
  };
}

function Identity({ node }: { node: ClusterNode }) {
  return (
    <span class="row">
      <span class="name">{node.name}</span>
      {node.self && <Badge>{t("cluster.self")}</Badge>}
      {node.leads && <Badge tone="info">{t("cluster.leader")}</Badge>}
    </span>
  );
}

function Nodes({ nodes, onChanged }: { nodes: ClusterNode[]; onChanged: () => void }) {
  const remove = (name: string) =>
    confirm({
      title: t("cluster.remove.title"),
      text: t("cluster.remove.text", { name }),
      action: t("action.delete"),
      run: () => request("DELETE", url(["cluster", "nodes", name])).finally(onChanged),
    });
  return (
    <Card title={t("cluster.nodes")} description={t("cluster.nodes.text")} flush>
      <Table<ClusterNode>
        rows={nodes}
        rowKey={(node) => node.name}
        columns={[
          { label: t("label.node"), kind: "main", cell: (node) => <Identity node={node} /> },
          { label: t("label.state"), cell: ({ state }) => <StateBadge state={state} /> },
          figure(t("nav.clients"), "clients"),
          figure(t("label.received"), "messagesReceived"),
          figure(t("cluster.lag"), "lag"),
          { label: t("label.version"), cell: ({ version }) => version },
          { label: t("cluster.heard"), cell: ({ lastHeardAt }) => <Ago time={lastHeardAt} /> },
          actionsColumn<ClusterNode>(
            (node) =>
              isGone(node) && (
                <IconButton
                  needs="admin"
                  icon="trash"
                  label={t("action.deleteNamed", { name: node.name })}
                  onClick={() => remove(node.name)}
                />
              ),
          ),
        ]}
      />
    </Card>
  );
}

function NatsCard({ nats }: { nats: Nats }) {
  const { connected, replicas, currentReplicas, snapshotAt, lastError } = nats;
  const current = t("cluster.replicas.value", { current: currentReplicas, total: replicas });
  return (
    <Card title="NATS" description={t("cluster.nats.text")}>
      <Facts
        facts={[
          [
            t("label.state"),
            <Badge key="state" tone={connected ? "good" : "bad"} dot>
              {t(connected ? "cluster.connected" : "cluster.disconnected")}
            </Badge>,
          ],
          [t("label.version"), nats.version],
          [t("cluster.replicas"), replicas ? current : ""],
          [t("cluster.sync"), t(`cluster.sync.${nats.sync}`)],
          [t("cluster.log"), replicas ? formatBytes(nats.logBytes) : ""],
          [
            t("cluster.snapshot"),
            snapshotAt && (
              <>
                {formatBytes(nats.snapshotBytes)} · <Ago time={snapshotAt} />
              </>
            ),
          ],
          [
            t("cluster.lastError"),
            lastError && (
              <>
                {lastError} · <Ago time={nats.lastErrorAt} />
              </>
            ),
          ],
        ]}
      />
    </Card>
  );
}

/** The request names the node, since a load balancer may take it to another. */
function DrainButton({ cluster, onChanged }: { cluster: ClusterReport; onChanged: () => void }) {
  const { node, state } = cluster;
  const order = (what: string) =>
    request("POST", url(["cluster", what]), { node }).finally(onChanged);
  if (state === "draining") {
    return (
      <Button needs="admin" variant="primary" onClick={() => order("resume").catch(toastFailure)}>
        {t("cluster.resume", { name: node })}
      </Button>
    );
  }
  const drain = () =>
    confirm({
      title: t("cluster.drain", { name: node }),
      text: t("cluster.drain.text"),
      action: t("cluster.drain.action"),
      run: () => order("drain"),
    });
  return (
    <Button needs="admin" disabled={state !== "serving"} onClick={drain}>
      {t("cluster.drain", { name: node })}
    </Button>
  );
}

export function Cluster() {
  const resource = useResource<ClusterReport>(url("cluster"), { everyMs: LIVE_MS });
  const { data, reload } = resource;
  const problems = useStore(stats)?.attention.filter(({ kind }) => /^(node|nats)_/.test(kind));
  return (
    <Page
      title={t("nav.cluster")}
      description={data && t("cluster.text", { name: data.name, node: data.node })}
      status={data && <StateBadge state={data.state} />}
      actions={data && <DrainButton cluster={data} onChanged={reload} />}
    >
      <AttentionList items={problems ?? []} linked={false} />
      <Loaded resource={resource}>
        {({ nodes, nats, obstacle }) => (
          <>
            {obstacle && nodes.length > 0 && <Notice tone="warn">{t("cluster.stale")}</Notice>}
            {nodes.length > 0 && <Nodes nodes={nodes} onChanged={reload} />}
            <NatsCard nats={nats} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
