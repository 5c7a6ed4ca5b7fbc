import { useInCluster } from "../../api/cluster";
import { usePaged } from "../../api/paging";
import { FROM_BROKER } from "../../api/resource";
import type { Client } from "../../api/types";
import { t } from "../../i18n";
import { formatCount } from "../../lib/format";
import { href, route, useParam } from "../../lib/router";
import { useStore } from "../../lib/store";
import { EventList, useEvents } from "../../parts/events";
import { ClientLink, ClientState, Name } from "../../parts/links";
import { LinkButton } from "../../ui/button";
import { FilterChip, Search, Segmented } from "../../ui/controls";
import { Card, Empty, Page, Toolbar } from "../../ui/layout";
import { Ago } from "../../ui/status";
import { type Column, PagedTable } from "../../ui/table";
import { ClientPage } from "./client";
import { OfflineDevices } from "./offline";

const REFUSALS_SHOWN = 5;

function counter(label: string, read: (client: Client) => number): Column<Client> {
  return {
    label,
    kind: "number",
    cell: (client) => (
      <span class={read(client) === 0 ? "muted" : ""}>{formatCount(read(client))}</span>
    ),
  };
}

function columns(inCluster: boolean): Column<Client>[] {
  const node: Column<Client> = {
    label: t("label.node"),
    cell: (client) => <Name text={client.node ?? ""} />,
  };
  return [
    {
      label: t("label.clientId"),
      kind: "main",
      cell: (client) => <ClientLink id={client.clientId} />,
    },
    { label: t("label.state"), cell: (client) => <ClientState client={client} /> },
    ...(inCluster ? [node] : []),
    { label: t("label.user"), cell: (client) => <Name text={client.username} /> },
    { label: t("label.address"), cell: (client) => <Name text={client.address} /> },
    {
      label: t("label.since"),
      cell: (client) => (
        <Ago time={client.connected ? client.connectedAt : client.disconnectedAt} />
      ),
    },
    counter(t("nav.subscriptions"), (client) => client.subscriptionCount),
    counter(t("label.queued"), (client) => client.queued),
    counter(t("label.dropped"), (client) => client.dropped),
  ];
}

function RefusedLink({ q, username }: { q: string; username: string }) {
  return (
    <LinkButton icon="events" href={href(["events"], { type: "refused", q, username })}>
      {t("clients.seeRefused")}
    </LinkButton>
  );
}

/** A device that was refused has no session, so a search for it finds only its events. */
function RefusedCard({ q, username }: { q: string; username: string }) {
  const events = useEvents({ type: "refused", q, username, limit: REFUSALS_SHOWN }).data?.items;
  if (!events?.length) return null;
  return (
    <Card title={t("clients.refused")} flush>
      <EventList events={events} />
    </Card>
  );
}

function Sessions({ q, state, username }: { q: string; state: string; username: string }) {
  const list = usePaged<Client>("clients", { q, state, username }, FROM_BROKER);
  return (
    <PagedTable
      list={list}
      filtered={q + state + username !== ""}
      columns={columns(useInCluster())}
      rowKey={(client) => client.clientId}
      empty={<Empty icon="clients" title={t("clients.empty")} text={t("clients.empty.text")} />}
    />
  );
}

function ClientList() {
  const [q, setQ] = useParam("q");
  const [state, setState] = useParam("state");
  const [username, setUsername] = useParam("username");
  return (
    <Page
      title={t("nav.clients")}
      description={t("clients.text")}
      actions={<RefusedLink q={q} username={username} />}
    >
      <Card flush>
        <Toolbar>
          <Search label={t("clients.search")} value={q} onChange={setQ} />
          {username && (
            <FilterChip
              label={t("event.user", { name: username })}
              onRemove={() => setUsername("")}
            />
          )}
          <Segmented
            label={t("label.state")}
            value={state}
            options={[
              ["", t("clients.all")],
              ["connected", t("clients.connected")],
              ["offline", t("clients.offlineSessions")],
              ["away", t("presence.offline")],
            ]}
            onChange={setState}
          />
        </Toolbar>
        {state === "away" ? (
          <OfflineDevices q={q} username={username} />
        ) : (
          <Sessions q={q} state={state} username={username} />
        )}
      </Card>
      {q + username !== "" && <RefusedCard q={q} username={username} />}
    </Page>
  );
}

export function Clients() {
  const [, id] = useStore(route).segments;
  return id ? <ClientPage id={id} /> : <ClientList />;
}
