import { useState } from "preact/hooks";
import { request, url } from "../api/client";
import { usePaged } from "../api/paging";
import { LIVE_MS } from "../api/resource";
import type { Ban } from "../api/types";
import { t } from "../i18n";
import { useParam } from "../lib/router";
import { trim } from "../lib/text";
import { BanDialog } from "../parts/ban-dialog";
import { Name } from "../parts/links";
import { Button } from "../ui/button";
import { Search } from "../ui/controls";
import { confirm } from "../ui/dialog";
import { Card, Empty, Page, Toolbar } from "../ui/layout";
import { Until } from "../ui/status";
import { actionsColumn, PagedTable } from "../ui/table";

/** Quotes make the spaces of an exact ban visible. */
const shown = (value: string): string => (value === trim(value) ? value : `“${value}”`);

export function Bans() {
  const [q, setQ] = useParam("q");
  const [adding, setAdding] = useState(false);
  const list = usePaged<Ban>("bans", { q }, { everyMs: LIVE_MS });

  const lift = (ban: Ban) =>
    confirm({
      title: t("bans.lift.title"),
      text: t("bans.lift.text", { name: ban.value }),
      action: t("bans.lift"),
      run: () =>
        request("DELETE", url(["bans", ban.id]), undefined, {
          ifMatch: list.etagOf(ban.id),
        }).finally(list.reload),
    });

  const add = (
    <Button needs="operator" variant="primary" icon="plus" onClick={() => setAdding(true)}>
      {t("bans.add")}
    </Button>
  );
  return (
    <Page title={t("nav.bans")} description={t("bans.text")} actions={add}>
      <Card flush>
        <Toolbar>
          <Search label={t("bans.search")} value={q} onChange={setQ} />
        </Toolbar>
        <PagedTable
          list={list}
          filtered={q !== ""}
          rowKey={(ban) => ban.id}
          columns={[
            {
              label: t("bans.value"),
              kind: "main",
              cell: (ban) => <code>{shown(ban.value)}</code>,
            },
            { label: t("bans.kind"), cell: (ban) => t(`label.${ban.kind}`) },
            {
              label: t("label.expires"),
              cell: (ban) => (ban.until ? <Until time={ban.until} /> : t("expiry.never")),
            },
            { label: t("bans.note"), cell: (ban) => <Name text={ban.note ?? ""} /> },
            actionsColumn<Ban>((ban) => (
              <Button needs="operator" onClick={() => lift(ban)}>
                {t("bans.lift")}
              </Button>
            )),
          ]}
          empty={<Empty icon="ban" title={t("bans.empty")} text={t("bans.empty.text")} />}
        />
      </Card>
      {adding && <BanDialog onBanned={list.reload} onClose={() => setAdding(false)} />}
    </Page>
  );
}
