import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import type { List, Message } from "../../api/types";
import { t } from "../../i18n";
import { formatBytes } from "../../lib/format";
import { useParam } from "../../lib/router";
import { Publisher } from "../../parts/links";
import { MessageDialog, messageColumns, WHOLE_PAYLOAD } from "../../parts/message";
import { Button, IconButton } from "../../ui/button";
import { Search } from "../../ui/controls";
import { confirm } from "../../ui/dialog";
import { Card, Empty, Toolbar } from "../../ui/layout";
import { Ago } from "../../ui/status";
import { actionsColumn, PagedTable } from "../../ui/table";
import { toast, toastFailure } from "../../ui/toast";

/** Counts what the filter matches, asks, and deletes. */
export async function deleteRetained(filter: string, onDeleted: () => void): Promise<void> {
  const { count } = await request<{ count: number }>(
    "DELETE",
    url("retained", { filter, dryRun: true }),
  );
  if (count === 0) return toast(t("retained.noneMatch"));
  await confirm({
    title: t("retained.delete.title", { count }),
    text: t("retained.delete.text", { filter }),
    action: t("action.delete"),
    run: () => request("DELETE", url("retained", { filter })).then(onDeleted),
  });
}

/** Text with a wildcard is a topic filter, and any other is looked for in the names. */
const searchQuery = (text: string) => (/[+#]/.test(text) ? { filter: text } : { q: text });

export function Retained() {
  const [text, setText] = useParam("q");
  const [opened, setOpened] = useState<Message | null>(null);
  const query = searchQuery(text);
  const list = usePaged<Message>("retained", { ...query, maxPayload: 256 }, { broker: true });
  const remove = (filter: string) => deleteRetained(filter, list.reload).catch(toastFailure);

  const open = async (message: Message): Promise<void> => {
    const whole = url("retained", { filter: message.topic, maxPayload: WHOLE_PAYLOAD });
    setOpened((await request<List<Message>>("GET", whole)).items[0] ?? message);
  };

  return (
    <Card flush>
      <Toolbar>
        <Search label={t("retained.search")} value={text} onChange={setText} />
        <Button icon="refresh" onClick={list.reload}>
          {t("action.refresh")}
        </Button>
        {!query.q && (
          <Button
            variant="danger"
            icon="trash"
            disabled={!list.data?.items.length}
            onClick={() => remove(text || "#")}
          >
            {t(text ? "retained.deleteMatching" : "retained.deleteAll")}
          </Button>
        )}
      </Toolbar>
      <PagedTable
        list={list}
        filtered={text !== ""}
        rowKey={(message) => message.topic}
        columns={[
          ...messageColumns((message) => open(message).catch(toastFailure)),
          { label: t("label.size"), kind: "number", cell: (message) => formatBytes(message.size) },
          { label: t("message.publisher"), cell: (message) => <Publisher id={message.clientId} /> },
          { label: t("message.published"), cell: (message) => <Ago time={message.time} /> },
          actionsColumn<Message>(({ topic }) => (
            <IconButton
              icon="trash"
              label={t("action.deleteNamed", { name: topic })}
              onClick={() => remove(topic)}
            />
          )),
        ]}
        empty={<Empty icon="topics" title={t("retained.empty")} text={t("retained.empty.text")} />}
      />
      {opened && <MessageDialog message={opened} onClose={() => setOpened(null)} />}
    </Card>
  );
}
