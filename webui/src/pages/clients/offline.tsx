// Every device that has been seen and is away now, whether or not it has a session.

import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { LIVE_MS } from "../../api/resource";
import type { Presence } from "../../api/types";
import { reasonText, t } from "../../i18n";
import { NO_VALUE } from "../../lib/format";
import { ClientLink, Name } from "../../parts/links";
import { IconButton } from "../../ui/button";
import { confirm } from "../../ui/dialog";
import { Empty } from "../../ui/layout";
import { Ago } from "../../ui/status";
import { actionsColumn, PagedTable } from "../../ui/table";

export function OfflineDevices({ q, username }: { q: string; username: string }) {
  const list = usePaged<Presence>(
    "presence",
    { q, username, online: "false" },
    { everyMs: LIVE_MS },
  );
  const forget = (name: string): void =>
    void confirm({
      title: t("presence.forget.title"),
      text: t("presence.forget.text", { name }),
      action: t("presence.forget"),
      run: () => request("DELETE", url(["presence", name])).then(list.reload),
    });
  return (
    <PagedTable
      list={list}
      filtered={q + username !== ""}
      rowKey={(device) => JSON.stringify([device.clientId, device.username])}
      columns={[
        {
          label: t("label.clientId"),
          kind: "main",
          cell: (device) => <ClientLink id={device.clientId} />,
        },
        { label: t("label.user"), cell: (device) => <Name text={device.username} /> },
        { label: t("label.since"), cell: (device) => <Ago time={device.since} /> },
        {
          label: t("presence.reason"),
          cell: (device) => (device.reason ? reasonText(device.reason) : NO_VALUE),
        },
        { label: t("label.address"), cell: (device) => <Name text={device.address} /> },
        actionsColumn<Presence>(({ clientId }) => (
          <IconButton
            needs="operator"
            icon="trash"
            label={t("presence.forgetNamed", { name: clientId })}
            onClick={() => forget(clientId)}
          />
        )),
      ]}
      empty={<Empty icon="clients" title={t("presence.empty")} text={t("presence.empty.text")} />}
    />
  );
}
