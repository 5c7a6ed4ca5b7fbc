import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import type { Deleted, List, Message, TopicNode } from "../../api/types";
import { t } from "../../i18n";
import { formatBytes } from "../../lib/format";
import { useParam } from "../../lib/router";
import type { Query } from "../../lib/url";
import { Publisher } from "../../parts/links";
import { MessageDialog, messageColumns, WHOLE_PAYLOAD } from "../../parts/message";
import { Button, IconButton } from "../../ui/button";
import { Search } from "../../ui/controls";
import { confirm } from "../../ui/dialog";
import { Card, Empty, Toolbar } from "../../ui/layout";
import { Ago } from "../../ui/status";
import { actionsColumn, PagedTable } from "../../ui/table";
import { toast, toastFailure } from "../../ui/toast";

const sum = (parts: Deleted[]): number => parts.reduce((total, { count }) => total + count, 0);

/** Counts what the filters match, asks, and deletes no more than it has counted. */
async function askToDelete(filters: readonly string[], text: string, onDeleted: () => void) {
  const send = (query: (index: number) => Query): Promise<Deleted[]> =>
    Promise.all(
      filters.map((filter, i) =>
        request<Deleted>("DELETE", url("retained", { filter, ...query(i) })),
      ),
    );
  const counted = await send(() => ({ dryRun: true }));
  const count = sum(counted);
  if (count === 0) return toast(t("retained.noneMatch"));
  const run = async (): Promise<void> => {
    const deleted = sum(await send((i) => ({ upTo: String(counted[i]?.upTo) })));
    toast(t(deleted < count ? "retained.deletedFewer" : "retained.deleted", { total: deleted }));
    onDeleted();
  };
  await confirm({
    title: t("retained.delete.title", { count }),
    text,
    action: t("action.delete"),
    run,
  });
}

export const deleteRetained = (filter: string, onDeleted: () => void): Promise<void> =>
  askToDelete([filter], t("retained.delete.text", { filter }), onDeleted);

/** "#" matches no topic that starts with $, so each such branch is named. They sort near the top. */
async function deleteAll(onDeleted: () => void): Promise<void> {
  const top = await request<List<TopicNode>>("GET", url("topics", { limit: 1000, maxPayload: 0 }));
  const branches = top.items
    .filter(({ name }) => name.startsWith("$") && name !== "$SYS")
    .map(({ name }) => `${name}/#`);
  await askToDelete(["#", ...branches], t("retained.deleteAll.text"), onDeleted);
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
            needs="operator"
            variant="danger"
            icon="trash"
            disabled={!list.data?.items.length}
            onClick={() => (text ? remove(text) : deleteAll(list.reload).catch(toastFailure))}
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
              needs="operator"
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
