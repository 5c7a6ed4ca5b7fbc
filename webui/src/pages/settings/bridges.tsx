import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { LIVE_MS } from "../../api/resource";
import type { Bridge } from "../../api/types";
import { t } from "../../i18n";
import { formatCount, NO_VALUE } from "../../lib/format";
import { href, route } from "../../lib/router";
import { useStore } from "../../lib/store";
import { IconButton, LinkButton } from "../../ui/button";
import { Switch } from "../../ui/controls";
import { confirm } from "../../ui/dialog";
import { Card, Empty } from "../../ui/layout";
import { Ago, Badge, type Tone } from "../../ui/status";
import { actionsColumn, type Column, PagedTable } from "../../ui/table";
import { toastFailure } from "../../ui/toast";
import { BridgeEditor, NewBridge } from "./bridge";

const STATE_TONES: Record<Bridge["state"], Tone> = {
  connected: "good",
  stalled: "warn",
  connecting: "warn",
  standby: "info",
  disabled: "neutral",
};
const COUNTERS = ["sent", "received", "queued", "dropped"] as const;

function Identity({ bridge }: { bridge: Bridge }) {
  return (
    <>
      <a class="name" href={href(["settings", "bridges", bridge.name])}>
        {bridge.name}
      </a>
      <p class="muted small">
        {bridge.address}
        {bridge.tls && " · TLS"}
      </p>
    </>
  );
}

function State({ bridge: { state, node, since, lastError } }: { bridge: Bridge }) {
  return (
    <div>
      <span class="row muted small">
        <Badge tone={STATE_TONES[state]} dot>
          {t(`bridge.${state}`)}
        </Badge>
        {since && <Ago time={since} />}
      </span>
      {node && state !== "disabled" && (
        <p class="muted small">{t("cluster.runsOn", { name: node })}</p>
      )}
      {lastError && <p class="muted small">{t("bridges.lastError", { error: lastError })}</p>}
    </div>
  );
}

function counterColumn(name: (typeof COUNTERS)[number]): Column<Bridge> {
  return {
    label: t(`label.${name}`),
    kind: "number",
    cell: ({ counters }) =>
      counters?.[name] === undefined ? NO_VALUE : formatCount(counters[name]),
  };
}

function BridgeList() {
  const list = usePaged<Bridge>("bridges", {}, { everyMs: LIVE_MS });

  const setEnabled = (name: string, enabled: boolean) =>
    request("PATCH", url(["bridges", name]), { enabled }, { ifMatch: list.etagOf(name) })
      .catch(toastFailure)
      .then(list.reload);
  const remove = (name: string) =>
    confirm({
      title: t("bridges.delete.title"),
      text: t("bridges.delete.text", { name }),
      action: t("action.delete"),
      run: () =>
        request("DELETE", url(["bridges", name]), undefined, {
          ifMatch: list.etagOf(name),
        }).finally(list.reload),
    });

  const add = (
    <LinkButton
      needs="admin"
      variant="primary"
      icon="plus"
      href={href(["settings", "bridges"], { new: 1 })}
    >
      {t("bridges.new")}
    </LinkButton>
  );
  return (
    <Card title={t("settings.bridges")} description={t("bridges.text")} actions={add} flush>
      <PagedTable
        list={list}
        rowKey={(bridge) => bridge.name}
        columns={[
          { label: t("label.name"), kind: "main", cell: (bridge) => <Identity bridge={bridge} /> },
          { label: t("label.state"), cell: (bridge) => <State bridge={bridge} /> },
          ...COUNTERS.map(counterColumn),
          {
            label: t("label.enabled"),
            cell: ({ name, enabled }) => (
              <Switch
                needs="admin"
                label={t("action.enableNamed", { name })}
                value={enabled}
                onChange={(on) => setEnabled(name, on)}
              />
            ),
          },
          actionsColumn<Bridge>(({ name }) => (
            <IconButton
              needs="admin"
              icon="trash"
              label={t("action.deleteNamed", { name })}
              onClick={() => remove(name)}
            />
          )),
        ]}
        empty={<Empty icon="bridge" title={t("bridges.empty")} text={t("bridges.empty.text")} />}
      />
    </Card>
  );
}

export function Bridges() {
  const { segments, query } = useStore(route);
  if (segments[2]) return <BridgeEditor name={segments[2]} />;
  return query.has("new") ? <NewBridge /> : <BridgeList />;
}
