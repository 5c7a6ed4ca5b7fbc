import { request, url } from "../../api/client";
import { LIVE_MS, useResource } from "../../api/resource";
import type { Group } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { changedMembers } from "../../lib/changes";
import { formatCount } from "../../lib/format";
import { href, hrefBack, navigate } from "../../lib/router";
import { AclEditor } from "../../parts/acl-editor";
import { ClientIdsCard } from "../../parts/client-ids";
import { Button, LinkButton } from "../../ui/button";
import { confirm } from "../../ui/dialog";
import { CreateForm, useEditor } from "../../ui/editor";
import { Fields, TextField } from "../../ui/fields";
import { Card, Empty, type Link, Page } from "../../ui/layout";
import { StoredForm } from "../../ui/stored-form";

type Draft = Omit<Group, "members">;

const BLANK: Draft = { name: "", acl: [], clientIds: [] };

const toList = (): Link => ({ href: hrefBack(["groups"]), label: t("nav.groups") });
const toDraft = ({ name, acl, clientIds }: Group): Draft => ({ name, acl, clientIds });

export function deleteGroup(
  name: string,
  ifMatch: string | undefined,
  onDeleted: () => void,
): void {
  void confirm({
    title: t("groups.delete.title"),
    text: t("groups.delete.text", { name }),
    action: t("action.delete"),
    run: () => request("DELETE", url(["groups", name]), undefined, { ifMatch }).then(onDeleted),
  });
}

/** The trial has the group's rules alone, with the name and attributes of the user that is typed. */
function GroupFields({ draft }: { draft: Binding<Draft> }) {
  return (
    <>
      <Card title={t("acl.title")} description={t("groups.acl.text")}>
        <AclEditor
          bind={draft.at("acl")}
          list="user"
          asksForUser
          about={({ username }) => ({ username, acl: draft.value.acl, groups: [] })}
          emptyText={t("users.noRules")}
        />
      </Card>
      <ClientIdsCard bind={draft.at("clientIds")} />
    </>
  );
}

export function NewGroupPage() {
  const editor = useEditor(BLANK);
  const create = (draft: Draft): Promise<void> =>
    request("POST", url("groups"), draft).then(() => navigate(href(["groups"])));
  return (
    <Page title={t("groups.new")} back={toList()}>
      <CreateForm
        editor={editor}
        create={create}
        action={t("action.create")}
        cancelHref={toList().href}
      >
        <Card>
          <Fields>
            <TextField
              bind={editor.draft.at("name")}
              label={t("label.name")}
              placeholder="meters"
            />
          </Fields>
        </Card>
        <GroupFields draft={editor.draft} />
      </CreateForm>
    </Page>
  );
}

export function GroupPage({ name }: { name: string }) {
  const resource = useResource<Group>(url(["groups", name]), { everyMs: LIVE_MS });
  const actions = resource.data && (
    <>
      <LinkButton icon="users" href={href(["users"], { group: name })}>
        {t("groups.members")} · {formatCount(resource.data.members)}
      </LinkButton>
      <Button
        needs="admin"
        variant="danger"
        icon="trash"
        onClick={() => deleteGroup(name, resource.etag, () => navigate(toList().href))}
      >
        {t("action.delete")}
      </Button>
    </>
  );
  return (
    <Page title={name} back={toList()} actions={actions}>
      <StoredForm
        resource={resource}
        method="PATCH"
        toDraft={toDraft}
        toBody={(draft, stored) => changedMembers(toDraft(stored), draft)}
        missing={<Empty icon="groups" title={t("groups.missing")} />}
      >
        {({ draft }) => <GroupFields draft={draft} />}
      </StoredForm>
    </Page>
  );
}
