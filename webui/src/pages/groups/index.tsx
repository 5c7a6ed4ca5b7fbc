import { usePaged } from "../../api/paging";
import { LIVE_MS } from "../../api/resource";
import type { Group } from "../../api/types";
import { t } from "../../i18n";
import { formatCount } from "../../lib/format";
import { href, route, useParam } from "../../lib/router";
import { useStore } from "../../lib/store";
import { Rights } from "../../parts/rights";
import { IconButton, LinkButton } from "../../ui/button";
import { Search } from "../../ui/controls";
import { Card, Empty, Page, Toolbar } from "../../ui/layout";
import { actionsColumn, PagedTable } from "../../ui/table";
import { deleteGroup, GroupPage, NewGroupPage } from "./group";

function GroupList() {
  const [q, setQ] = useParam("q");
  const list = usePaged<Group>("groups", { q }, { everyMs: LIVE_MS });
  const add = (
    <LinkButton needs="admin" variant="primary" icon="plus" href={href(["groups"], { new: 1 })}>
      {t("groups.new")}
    </LinkButton>
  );
  return (
    <Page title={t("nav.groups")} description={t("groups.text")} actions={add}>
      <Card flush>
        <Toolbar>
          <Search label={t("groups.search")} value={q} onChange={setQ} />
        </Toolbar>
        <PagedTable
          list={list}
          filtered={q !== ""}
          rowKey={(group) => group.name}
          columns={[
            {
              label: t("label.name"),
              kind: "main",
              cell: ({ name }) => (
                <a class="name" href={href(["groups", name])}>
                  {name}
                </a>
              ),
            },
            { label: t("acl.title"), cell: ({ acl }) => <Rights acl={acl} /> },
            {
              label: t("groups.members"),
              kind: "number",
              cell: ({ name, members }) => (
                <a href={href(["users"], { group: name })}>{formatCount(members)}</a>
              ),
            },
            actionsColumn<Group>(({ name }) => (
              <IconButton
                needs="admin"
                icon="trash"
                label={t("action.deleteNamed", { name })}
                onClick={() => deleteGroup(name, list.etagOf(name), list.reload)}
              />
            )),
          ]}
          empty={<Empty icon="groups" title={t("groups.empty")} text={t("groups.empty.text")} />}
        />
      </Card>
    </Page>
  );
}

export function Groups() {
  const { segments, query } = useStore(route);
  if (segments[1]) return <GroupPage name={segments[1]} />;
  return query.has("new") ? <NewGroupPage /> : <GroupList />;
}
