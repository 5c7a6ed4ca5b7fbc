import { usePaged } from "../api/paging";
import { FROM_BROKER } from "../api/resource";
import type { Subscription } from "../api/types";
import { t } from "../i18n";
import { useParam } from "../lib/router";
import { ClientLink } from "../parts/links";
import { subscriptionColumns, subscriptionKey } from "../parts/subscriptions";
import { Search } from "../ui/controls";
import { Card, Empty, Page, Toolbar } from "../ui/layout";
import { PagedTable } from "../ui/table";

export function Subscriptions() {
  const [q, setQ] = useParam("q");
  const list = usePaged<Subscription>("subscriptions", { q }, FROM_BROKER);
  return (
    <Page title={t("nav.subscriptions")} description={t("subscriptions.text")}>
      <Card flush>
        <Toolbar>
          <Search label={t("subscriptions.search")} value={q} onChange={setQ} />
        </Toolbar>
        <PagedTable
          list={list}
          filtered={q !== ""}
          rowKey={subscriptionKey}
          columns={[
            { label: t("label.client"), cell: ({ clientId }) => <ClientLink id={clientId} /> },
            ...subscriptionColumns(),
          ]}
          empty={
            <Empty
              icon="subscriptions"
              title={t("subscriptions.empty")}
              text={t("subscriptions.empty.text")}
            />
          }
        />
      </Card>
    </Page>
  );
}
