import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { useInCluster } from "../../api/cluster";
import { usePaged } from "../../api/paging";
import { LIVE_MS } from "../../api/resource";
import type { SetAsideMessage } from "../../api/types";
import { t } from "../../i18n";
import { href } from "../../lib/router";
import { MessageDialog, messageColumns, WHOLE_PAYLOAD } from "../../parts/message";
import { Button, IconButton } from "../../ui/button";
import { confirm } from "../../ui/dialog";
import { Card, Empty, Page } from "../../ui/layout";
import { Ago, Badge } from "../../ui/status";
import { actionsColumn, PagedTable } from "../../ui/table";
import { toastFailure } from "../../ui/toast";

export function SetAside({ name }: { name: string }) {
  const path = `set-aside/${encodeURIComponent(name)}`;
  const list = usePaged<SetAsideMessage>(path, { maxPayload: WHOLE_PAYLOAD }, { everyMs: LIVE_MS });
  const [opened, open] = useState<SetAsideMessage | null>(null);

  const change = (method: "POST" | "DELETE", id?: string) =>
    request(method, url(path, { id })).finally(list.reload);
  const retry = (id?: string) => change("POST", id).catch(toastFailure);
  const remove = (id?: string) =>
    confirm({
      title: t(id ? "aside.delete.title" : "aside.deleteAll.title"),
      text: t("aside.delete.text"),
      action: t("action.delete"),
      run: () => change("DELETE", id),
    });

  const actions = Boolean(list.data?.total) && (
    <>
      <Button needs="operator" variant="danger" icon="trash" onClick={() => remove()}>
        {t("aside.deleteAll")}
      </Button>
      <Button needs="operator" variant="primary" icon="refresh" onClick={() => retry()}>
        {t("aside.retryAll")}
      </Button>
    </>
  );
  return (
    <Page
      title={t("aside.title")}
      description={useInCluster() ? `${t("aside.text")} ${t("aside.local")}` : t("aside.text")}
      back={{ href: href(["sinks", name]), label: name }}
      actions={actions}
    >
      <Card flush>
        <PagedTable
          list={list}
          rowKey={(message) => message.id}
          columns={[
            ...messageColumns<SetAsideMessage>(open),
            {
              label: t("aside.reason"),
              cell: ({ reason, retrying }) =>
                retrying ? <Badge tone="info">{t("aside.retrying")}</Badge> : reason,
            },
            { label: t("label.time"), cell: ({ time }) => <Ago time={time} /> },
            actionsColumn<SetAsideMessage>(({ id, topic }) => (
              <div class="nowrap">
                <IconButton
                  needs="operator"
                  icon="refresh"
                  label={t("action.retry")}
                  onClick={() => retry(id)}
                />
                <IconButton
                  needs="operator"
                  icon="trash"
                  label={t("action.deleteNamed", { name: topic })}
                  onClick={() => remove(id)}
                />
              </div>
            )),
          ]}
          empty={<Empty icon="done" title={t("aside.empty")} />}
        />
      </Card>
      {opened && <MessageDialog message={opened} onClose={() => open(null)} />}
    </Page>
  );
}
