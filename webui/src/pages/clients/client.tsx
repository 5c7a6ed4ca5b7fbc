// One client. Its history is shown even when it has no session: that is when it is most wanted.

import { useEffect, useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { FROM_BROKER, useResource } from "../../api/resource";
import type { Client, Subscription } from "../../api/types";
import { t } from "../../i18n";
import {
  formatBytes,
  formatCount,
  formatDateTime,
  formatDuration,
  formatKnown,
} from "../../lib/format";
import { splitAddress } from "../../lib/mqtt";
import { href, hrefBack } from "../../lib/router";
import { BanDialog } from "../../parts/ban-dialog";
import { DropList } from "../../parts/drops";
import { EventList, useEvents } from "../../parts/events";
import { ClientState } from "../../parts/links";
import { subscriptionColumns, subscriptionKey } from "../../parts/subscriptions";
import { Button } from "../../ui/button";
import { confirm } from "../../ui/dialog";
import { Card, type Fact, Facts, Page } from "../../ui/layout";
import { Loaded } from "../../ui/loaded";
import { Notice, Stat } from "../../ui/status";
import { PagedList, PagedTable } from "../../ui/table";

const VERSIONS = { 3: "3.1", 4: "3.1.1", 5: "5.0" } as const;

function connectionFacts(client: Client): Fact[] {
  const { username, protocolVersion, keepAlive, connectedAt, disconnectedAt, expiresAt } = client;
  const user =
    client.source === "builtin" ? <a href={href(["users", username])}>{username}</a> : username;
  return [
    [t("label.user"), user || t("client.anonymous")],
    [t("nav.groups"), client.groups?.join(", ")],
    [
      t("attributes.title"),
      Object.entries(client.attributes ?? {})
        .map((pair) => pair.join("="))
        .join(", "),
    ],
    [t("label.address"), client.address],
    [t("label.node"), client.node],
    [
      t("label.protocol"),
      protocolVersion &&
        [`MQTT ${VERSIONS[protocolVersion]}`, client.transport.toUpperCase()]
          .filter(Boolean)
          .join(" · "),
    ],
    [
      t("label.keepAlive"),
      keepAlive === null ? "" : keepAlive ? formatDuration(keepAlive) : t("state.off"),
    ],
    [t("client.connectedAt"), connectedAt && formatDateTime(connectedAt)],
    [t("client.disconnectedAt"), disconnectedAt && formatDateTime(disconnectedAt)],
    [t("client.session"), t(client.persistent ? "client.persistent" : "client.clean")],
    [t("label.expires"), expiresAt && formatDateTime(expiresAt)],
    [t("client.will"), client.will && <code>{client.will.topic}</code>],
  ];
}

function SubscriptionsCard({ clientId }: { clientId: string }) {
  const list = usePaged<Subscription>("subscriptions", { clientId, limit: 10 }, FROM_BROKER);
  return (
    <Card title={t("nav.subscriptions")} flush>
      <PagedTable
        list={list}
        columns={subscriptionColumns()}
        rowKey={subscriptionKey}
        empty={<p class="placeholder">{t("client.noSubscriptions")}</p>}
      />
    </Card>
  );
}

function Session({ client }: { client: Client }) {
  return (
    <>
      <div class="stats five">
        <Stat label={t("client.published")} value={formatKnown(client.messagesReceived)} />
        <Stat label={t("client.delivered")} value={formatKnown(client.messagesSent)} />
        <Stat
          label={t("label.queued")}
          value={formatCount(client.queued)}
          note={formatBytes(client.queuedBytes)}
        />
        <Stat label={t("client.inflight")} value={formatCount(client.inflight)} />
        <Stat label={t("label.dropped")} value={formatCount(client.dropped)} />
      </div>
      <p class="muted small">{t("client.sinceStart")}</p>
      <div class="columns">
        <Card title={t("client.connection")}>
          <Facts facts={connectionFacts(client)} />
        </Card>
        <SubscriptionsCard clientId={client.clientId} />
      </div>
      {client.dropped > 0 && (
        <Card title={t("drops.title")} flush>
          <DropList drops={client.drops} />
        </Card>
      )}
    </>
  );
}

/** A new event may mean that the client is back, which its page would not otherwise learn. */
function HistoryCard({ clientId, onNews }: { clientId: string; onNews: () => void }) {
  const list = useEvents({ clientId });
  const latest = list.data?.items[0]?.id;
  useEffect(() => {
    if (latest !== undefined) onNews();
  }, [latest]);
  return (
    <Card title={t("client.history")} flush>
      <PagedList list={list} empty={<p class="placeholder">{t("events.empty")}</p>}>
        {(events) => <EventList events={events} ownPage />}
      </PagedList>
    </Card>
  );
}

export function ClientPage({ id }: { id: string }) {
  const [banning, setBanning] = useState(false);
  const resource = useResource<Client>(url(["clients", id]), FROM_BROKER);
  const client = resource.error?.code === "not_found" ? undefined : resource.data;

  const end = (how: "disconnect" | "erase") =>
    confirm({
      title: t(`client.${how}.title`),
      text: t(`client.${how}.text`, { name: id }),
      action: t(`client.${how}`),
      run: () =>
        request("DELETE", url(["clients", id], { session: how === "erase" })).then(resource.reload),
    });

  const actions = (
    <>
      {client?.connected && (
        <Button needs="operator" icon="power" onClick={() => end("disconnect")}>
          {t("client.disconnect")}
        </Button>
      )}
      {client?.persistent && (
        <Button needs="operator" icon="trash" onClick={() => end("erase")}>
          {t("client.erase")}
        </Button>
      )}
      <Button needs="operator" variant="danger" icon="ban" onClick={() => setBanning(true)}>
        {t("action.ban")}
      </Button>
    </>
  );
  const subject = {
    clientId: id,
    username: client?.username ?? "",
    address: splitAddress(client?.address ?? "").host,
  };

  return (
    <Page
      title={id}
      back={{ href: hrefBack(["clients"]), label: t("nav.clients") }}
      status={client && <ClientState client={client} />}
      actions={actions}
    >
      <Loaded resource={resource} missing={<Notice tone="neutral">{t("client.gone")}</Notice>}>
        {(loaded) => <Session client={loaded} />}
      </Loaded>
      <HistoryCard clientId={id} onNews={resource.reload} />
      {banning && (
        <BanDialog subject={subject} onBanned={resource.reload} onClose={() => setBanning(false)} />
      )}
    </Page>
  );
}
