import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { LIVE_MS } from "../../api/resource";
import type { DeletedUsers } from "../../api/types";
import { t } from "../../i18n";
import { Name } from "../../parts/links";
import { Button } from "../../ui/button";
import { confirm } from "../../ui/dialog";
import { Card, Toolbar } from "../../ui/layout";
import { Notice } from "../../ui/status";
import { actionsColumn, PagedTable } from "../../ui/table";

type Row = DeletedUsers["items"][number];

/** The names whose certificates are refused. Nothing, while there are none. */
export function DeletedUsersCard({ q }: { q: string }) {
  const list = usePaged<Row>("deleted-users", { q, limit: 10 }, { everyMs: LIVE_MS });
  const data = list.data as DeletedUsers | undefined;
  if (!data?.total && !data?.overflowed) return null;

  const forget = (text: string, address: string) =>
    confirm({
      title: t("deleted.forget.title"),
      text,
      action: t("deleted.forget"),
      run: () => request("DELETE", address).then(list.reload),
    });
  const forgetOne = (name: string) =>
    forget(t("deleted.forget.text", { name }), url(["deleted-users", name]));
  const forgetAll = () => forget(t("deleted.forgetAll.text"), url("deleted-users", { all: true }));

  return (
    <Card
      title={t("deleted.title")}
      description={t("deleted.text")}
      actions={
        <Button needs="admin" onClick={forgetAll}>
          {t("deleted.forgetAll")}
        </Button>
      }
      flush
    >
      {data.overflowed && (
        <Toolbar>
          <Notice tone="warn">{t("deleted.overflowed")}</Notice>
        </Toolbar>
      )}
      <PagedTable
        list={list}
        rowKey={({ username }) => username}
        columns={[
          {
            label: t("label.username"),
            kind: "main",
            cell: ({ username }) => <Name text={username} />,
          },
          actionsColumn<Row>(({ username }) => (
            <Button needs="admin" onClick={() => forgetOne(username)}>
              {t("deleted.forget")}
            </Button>
          )),
        ]}
        empty={null}
      />
    </Card>
  );
}
