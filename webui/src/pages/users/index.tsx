import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { LIVE_MS, stats } from "../../api/resource";
import type { User } from "../../api/types";
import { t } from "../../i18n";
import { href, route, useParam } from "../../lib/router";
import { useStore } from "../../lib/store";
import { Rights } from "../../parts/rights";
import { Button, IconButton, LinkButton } from "../../ui/button";
import { Search, Switch } from "../../ui/controls";
import { confirm } from "../../ui/dialog";
import { Card, Empty, Page, Toolbar } from "../../ui/layout";
import { Notice } from "../../ui/status";
import { actionsColumn, PagedTable } from "../../ui/table";
import { toastFailure } from "../../ui/toast";
import { DeletedUsersCard } from "./deleted";
import { UserImportPage } from "./import";
import { LastSeen } from "./last-seen";
import { deleteUser, NewUserPage, UserPage } from "./user";

function OtherSourceNotice() {
  const sources = useStore(stats)?.authSources;
  if (!sources || sources.includes("builtin")) return null;
  const source = sources.map((name) => t(`auth.${name}`)).join(", ");
  return (
    <Notice
      action={<LinkButton href={href(["settings", "auth"])}>{t("settings.auth")}</LinkButton>}
    >
      {t("users.otherSource", { source })}
    </Notice>
  );
}

function UserList() {
  const [q, setQ] = useParam("q");
  const [group, setGroup] = useParam("group");
  const list = usePaged<User>("users", { q, group }, { everyMs: LIVE_MS });

  const setEnabled = (name: string, enabled: boolean): void => {
    const run = () =>
      request("PATCH", url(["users", name]), { enabled }, { ifMatch: list.etagOf(name) }).finally(
        list.reload,
      );
    if (enabled) run().catch(toastFailure);
    else
      void confirm({
        title: t("users.disable.title"),
        text: t("users.disable.text", { name }),
        action: t("action.disable"),
        run,
      });
  };

  const add = (
    <>
      <LinkButton needs="admin" icon="upload" href={href(["users"], { import: 1 })}>
        {t("csv.title")}
      </LinkButton>
      <LinkButton needs="admin" variant="primary" icon="plus" href={href(["users"], { new: 1 })}>
        {t("users.new")}
      </LinkButton>
    </>
  );
  return (
    <Page title={t("nav.users")} description={t("users.text")} actions={add}>
      <OtherSourceNotice />
      <Card flush>
        <Toolbar>
          <Search label={t("users.search")} value={q} onChange={setQ} />
          {group && (
            <Button icon="close" onClick={() => setGroup("")}>
              {t("groups.one")}: {group}
            </Button>
          )}
        </Toolbar>
        <PagedTable
          list={list}
          filtered={q !== "" || group !== ""}
          rowKey={(user) => user.username}
          columns={[
            {
              label: t("label.username"),
              kind: "main",
              cell: ({ username }) => (
                <a class="name" href={href(["users", username])}>
                  {username}
                </a>
              ),
            },
            {
              label: t("acl.title"),
              cell: ({ acl, groups }) => <Rights acl={acl} groups={groups} />,
            },
            { label: t("presence.lastSeen"), cell: (user) => <LastSeen user={user} /> },
            {
              label: t("label.enabled"),
              cell: ({ username, enabled }) => (
                <Switch
                  needs="admin"
                  label={t("action.enableNamed", { name: username })}
                  value={enabled}
                  onChange={(on) => setEnabled(username, on)}
                />
              ),
            },
            actionsColumn<User>(({ username }) => (
              <IconButton
                needs="admin"
                icon="trash"
                label={t("action.deleteNamed", { name: username })}
                onClick={() => deleteUser(username, list.etagOf(username), list.reload)}
              />
            )),
          ]}
          empty={<Empty icon="users" title={t("users.empty")} text={t("users.empty.text")} />}
        />
      </Card>
      <DeletedUsersCard q={q} />
    </Page>
  );
}

export function Users() {
  const { segments, query } = useStore(route);
  if (segments[1]) return <UserPage name={segments[1]} />;
  if (query.has("import")) return <UserImportPage />;
  return query.has("new") ? <NewUserPage /> : <UserList />;
}
