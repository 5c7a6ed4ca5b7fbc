import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { LIVE_MS } from "../../api/resource";
import type { Sink } from "../../api/types";
import { t } from "../../i18n";
import { formatCount, NO_VALUE } from "../../lib/format";
import { href, route } from "../../lib/router";
import { useStore } from "../../lib/store";
import { IconButton, LinkButton } from "../../ui/button";
import { Switch } from "../../ui/controls";
import { confirm } from "../../ui/dialog";
import { Card, Empty, Page } from "../../ui/layout";
import { actionsColumn, type Column, PagedTable } from "../../ui/table";
import { toastFailure } from "../../ui/toast";
import { SetAside } from "./aside";
import { NewSink, SinkEditor } from "./editor";
import { SinkState } from "./state";

function Identity({ sink }: { sink: Sink }) {
  const target = sink.http?.url.split("/")[2]?.split("@").at(-1) ?? sink.publish?.topic;
  return (
    <>
      <a class="name" href={href(["sinks", sink.name])}>
        {sink.name}
      </a>
      <p class="muted small">
        {t(`sink.kind.${sink.kind}`)} · {target ?? (sink.postgres ?? sink.mysql)?.table}
      </p>
    </>
  );
}

function counterColumn(name: "sent" | "queued" | "dropped"): Column<Sink> {
  return {
    label: t(`label.${name}`),
    kind: "number",
    cell: ({ counters }) => (counters[name] === undefined ? NO_VALUE : formatCount(counters[name])),
  };
}

function AsideCount({ sink: { name, counters } }: { sink: Sink }) {
  if (!counters.setAside) return <>{counters.setAside ?? NO_VALUE}</>;
  return <a href={href(["sinks", name, "aside"])}>{formatCount(counters.setAside)}</a>;
}

function SinkList() {
  const list = usePaged<Sink>("sinks", {}, { everyMs: LIVE_MS });

  const change = (method: "PATCH" | "DELETE", name: string, body?: object) =>
    request(method, url(["sinks", name]), body, { ifMatch: list.etagOf(name) }).finally(
      list.reload,
    );
  const remove = (name: string) =>
    confirm({
      title: t("sinks.delete.title"),
      text: t("sinks.delete.text", { name }),
      action: t("action.delete"),
      run: () => change("DELETE", name),
    });

  const add = (
    <LinkButton needs="admin" variant="primary" icon="plus" href={href(["sinks"], { new: 1 })}>
      {t("sinks.new")}
    </LinkButton>
  );
  return (
    <Page title={t("nav.sinks")} description={t("sinks.text")} actions={add}>
      <Card flush>
        <PagedTable
          list={list}
          rowKey={(sink) => sink.name}
          columns={[
            { label: t("label.name"), kind: "main", cell: (sink) => <Identity sink={sink} /> },
            { label: t("label.state"), cell: (sink) => <SinkState sink={sink} /> },
            counterColumn("sent"),
            counterColumn("queued"),
            {
              label: t("sink.count.setAside"),
              kind: "number",
              cell: (sink) => <AsideCount sink={sink} />,
            },
            counterColumn("dropped"),
            {
              label: t("label.enabled"),
              cell: ({ name, enabled }) => (
                <Switch
                  needs="admin"
                  label={t("action.enableNamed", { name })}
                  value={enabled}
                  onChange={(on) => change("PATCH", name, { enabled: on }).catch(toastFailure)}
                />
              ),
            },
            actionsColumn<Sink>(({ name }) => (
              <IconButton
                needs="admin"
                icon="trash"
                label={t("action.deleteNamed", { name })}
                onClick={() => remove(name)}
              />
            )),
          ]}
          empty={<Empty icon="database" title={t("sinks.empty")} text={t("sinks.empty.text")} />}
        />
      </Card>
    </Page>
  );
}

export function Sinks() {
  const { segments, query } = useStore(route);
  const [, name, part] = segments;
  if (name) return part === "aside" ? <SetAside name={name} /> : <SinkEditor name={name} />;
  return query.has("new") ? <NewSink /> : <SinkList />;
}
