import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import type { Delayed, Deleted } from "../../api/types";
import { t } from "../../i18n";
import { formatDateTime, formatDuration } from "../../lib/format";
import { href, useParam } from "../../lib/router";
import { Publisher } from "../../parts/links";
import { MessageDialog, messageColumns } from "../../parts/message";
import { Button, IconButton, LinkButton } from "../../ui/button";
import { Search } from "../../ui/controls";
import { confirm } from "../../ui/dialog";
import { Card, Empty, Toolbar } from "../../ui/layout";
import { actionsColumn, PagedTable } from "../../ui/table";
import { toastFailure } from "../../ui/toast";

const COUNTDOWN_MS = 1000;

export function DelayedMessages() {
  const [q, setQ] = useParam("q");
  const [opened, setOpened] = useState<Delayed | null>(null);
  const list = usePaged<Delayed>("delayed", { q }, { everyMs: COUNTDOWN_MS, broker: true });

  const cancel = (count: number, text: string, address: string) =>
    confirm({
      title: t("delayed.cancel.title", { count }),
      text,
      action: t("delayed.cancel.action"),
      run: () => request("DELETE", address).then(list.reload),
    });
  const cancelOne = ({ id, topic }: Delayed) =>
    cancel(1, t("delayed.cancel.text", { topic }), url(["delayed", id]));
  // Counted afresh, as the list may be showing a search. What comes after the count stays.
  const cancelAll = async (): Promise<void> => {
    const { count, upTo } = await request<Deleted>("DELETE", url("delayed", { dryRun: true }));
    await cancel(count, t("delayed.cancelAll.text"), url("delayed", { upTo: String(upTo) }));
  };

  return (
    <Card flush>
      <Toolbar>
        <Search label={t("delayed.search")} value={q} onChange={setQ} />
        <Button
          needs="operator"
          variant="danger"
          icon="trash"
          disabled={!list.data?.items.length}
          onClick={() => cancelAll().catch(toastFailure)}
        >
          {t("delayed.cancelAll")}
        </Button>
      </Toolbar>
      <PagedTable
        list={list}
        filtered={q !== ""}
        rowKey={(message) => message.id}
        columns={[
          ...messageColumns<Delayed>(setOpened),
          { label: t("message.publisher"), cell: (message) => <Publisher id={message.clientId} /> },
          {
            label: t("delayed.left"),
            kind: "number",
            cell: ({ dueAt, secondsLeft }) => (
              <span title={formatDateTime(dueAt)}>{formatDuration(secondsLeft)}</span>
            ),
          },
          actionsColumn<Delayed>((message) => (
            <IconButton
              needs="operator"
              icon="close"
              label={t("delayed.cancel", { topic: message.topic })}
              onClick={() => cancelOne(message)}
            />
          )),
        ]}
        empty={
          <Empty icon="clock" title={t("delayed.empty")} text={t("delayed.empty.text")}>
            <LinkButton
              needs="operator"
              href={href(["topics", "watch"], { topic: "$delayed/60/sensors/alarm" })}
            >
              {t("publish.title")}
            </LinkButton>
          </Empty>
        }
      />
      {opened && <MessageDialog message={opened} onClose={() => setOpened(null)} />}
    </Card>
  );
}
