import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { LIVE_MS, stats } from "../../api/resource";
import type { AclRule, User } from "../../api/types";
import { t } from "../../i18n";
import { href, route, useParam } from "../../lib/router";
import { useStore } from "../../lib/store";
import { IconButton, LinkButton } from "../../ui/button";
import { Search, Switch } from "../../ui/controls";
import { confirm } from "../../ui/dialog";
import { Card, Empty, Page, Toolbar } from "../../ui/layout";
import { Badge, Notice } from "../../ui/status";
import { actionsColumn, PagedTable } from "../../ui/table";
import { toastFailure } from "../../ui/toast";
import { DeletedUsersCard } from "./deleted";
import { deleteUser, NewUserPage, UserPage } from "./user";

const RULES_SHOWN = 3;

function Rights({ acl }: { acl: AclRule[] }) {
  if (acl.length === 0) return <span class="muted">{t("users.noRules")}</span>;
  return (
    <span class="row">
      {acl.slice(0, RULES_SHOWN).map(({ filter, access, allow }) => (
        <Badge key={`${filter} ${access}`} tone={allow ? "neutral" : "bad"}>
          {!allow && t("acl.deny")}
          <code>{filter}</code>
          {access !== "readwrite" && t(`acl.${access}`)}
        </Badge>
      ))}
      {acl.length > RULES_SHOWN && <span class="muted small">+{acl.length - RULES_SHOWN}</span>}
    </span>
  );
}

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
  const list = usePaged<User>("users", { q }, { everyMs: LIVE_MS });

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
    <LinkButton needs="admin" variant="primary" icon="plus" href={href(["users"], { new: 1 })}>
      {t("users.new")}
    </LinkButton>
  );
  return (
    <Page title={t("nav.users")} description={t("users.text")} actions={add}>
      <OtherSourceNotice />
      <Card flush>
        <Toolbar>
          <Search label={t("users.search")} value={q} onChange={setQ} />
        </Toolbar>
        <PagedTable
          list={list}
          filtered={q !== ""}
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
            { label: t("acl.title"), cell: ({ acl }) => <Rights acl={acl} /> },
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
  return query.has("new") ? <NewUserPage /> : <UserList />;
}
