import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { useProvisioned } from "../../api/provision";
import { LIVE_MS, useResource } from "../../api/resource";
import type { AclRule, Settings, User } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { changedMembers } from "../../lib/changes";
import { href, hrefBack, navigate } from "../../lib/router";
import { AclEditor } from "../../parts/acl-editor";
import { PublishCommand } from "../../parts/connect";
import { Button, LinkButton } from "../../ui/button";
import { Copyable } from "../../ui/copy";
import { confirm, Dialog, DoneButton } from "../../ui/dialog";
import { CreateForm, useEditor } from "../../ui/editor";
import { CheckField, Fields, TextField } from "../../ui/fields";
import { Card, Empty, type Link, Page } from "../../ui/layout";
import { Notice } from "../../ui/status";
import { StoredForm } from "../../ui/stored-form";

interface Draft {
  username: string;
  password: string;
  generatePassword: boolean;
  noPassword: boolean;
  enabled: boolean;
  acl: AclRule[];
}

const toList = (): Link => ({ href: hrefBack(["users"]), label: t("nav.users") });

function toDraft({ username, enabled, acl, noPassword = false }: User): Draft {
  return { username, enabled, acl, noPassword, password: "", generatePassword: false };
}

const BLANK = toDraft({ username: "", enabled: true, acl: [] });

/** The API takes only one of a password, the wish for one, and the wish for none. */
function toRequest({ password, generatePassword, ...rest }: Partial<Draft>): object {
  if (rest.noPassword) return rest;
  return generatePassword ? { ...rest, generatePassword } : { ...rest, password };
}

export function deleteUser(name: string, ifMatch: string | undefined, onDeleted: () => void): void {
  void confirm({
    title: t("users.delete.title"),
    text: t("users.delete.text", { name }),
    action: t("action.delete"),
    run: () => request("DELETE", url(["users", name]), undefined, { ifMatch }).then(onDeleted),
  });
}

function CredentialsDialog(props: { title: string; user: User; onClose: () => void }) {
  const { generatedPassword, noPassword } = props.user;
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      {generatedPassword && (
        <>
          <Notice tone="warn">{t("users.shownOnce")}</Notice>
          <Copyable text={generatedPassword} />
        </>
      )}
      {noPassword ? (
        <p>{t("users.noPassword.hint")}</p>
      ) : (
        <>
          <p>{t(generatedPassword ? "users.tryIt" : "start.publish.text")}</p>
          <PublishCommand user={props.user} />
        </>
      )}
      <DoneButton onClick={props.onClose} />
    </Dialog>
  );
}

function UserFields({ draft, isNew }: { draft: Binding<Draft>; isNew?: boolean }) {
  const { username, generatePassword, noPassword, enabled } = draft.value;
  const length = useResource<Settings>(url("settings")).data?.broker.minPasswordLength;
  const lengthHint = length ? t("users.password.hint", { length }) : undefined;
  return (
    <>
      <Card title={t("users.account")}>
        <Fields>
          {isNew && (
            <TextField
              bind={draft.at("username")}
              label={t("label.username")}
              hint={t("users.name.hint")}
              placeholder="sensor-42"
            />
          )}
          <TextField
            bind={draft.at("password")}
            type="password"
            label={t(isNew ? "label.password" : "password.new")}
            hint={isNew ? lengthHint : t("users.keepPassword")}
            disabled={generatePassword || noPassword}
          />
        </Fields>
        <CheckField
          bind={draft.at("generatePassword")}
          label={t("users.generate")}
          hint={t("users.generate.hint")}
          disabled={noPassword}
        />
        <CheckField
          bind={draft.at("noPassword")}
          label={t("users.noPassword")}
          hint={t("users.noPassword.hint")}
        />
        <CheckField
          bind={draft.at("enabled")}
          label={t("label.enabled")}
          hint={t("users.enabled.hint")}
        />
      </Card>
      <Card title={t("acl.title")} description={t(isNew ? "acl.text" : "users.acl.text")}>
        <AclEditor
          bind={draft.at("acl")}
          list="user"
          about={() => ({ username, acl: draft.value.acl })}
          refusal={enabled ? undefined : "user_disabled"}
          emptyText={t("users.acl.empty")}
        />
      </Card>
    </>
  );
}

export function NewUserPage() {
  const editor = useEditor(BLANK);
  const [created, setCreated] = useState<User | null>(null);
  const create = async (draft: Draft): Promise<void> => {
    const { username, password } = draft;
    const body = toRequest({ username, password, ...changedMembers(BLANK, draft) });
    setCreated(await request<User>("POST", url("users"), body));
  };
  return (
    <Page title={t("users.new")} back={toList()}>
      <CreateForm
        editor={editor}
        create={create}
        action={t("users.create")}
        cancelHref={toList().href}
      >
        <UserFields draft={editor.draft} isNew />
      </CreateForm>
      {created && (
        <CredentialsDialog
          title={t("users.created", { name: created.username })}
          user={created}
          onClose={() => navigate(href(["users"]))}
        />
      )}
    </Page>
  );
}

export function UserPage({ name }: { name: string }) {
  const resource = useResource<User>(url(["users", name]), { everyMs: LIVE_MS });
  const [renewed, setRenewed] = useState<User | null>(null);
  const provisioned = useProvisioned()(url(["users", name]));
  const actions = resource.data && (
    <>
      <LinkButton icon="clients" href={href(["clients"], { username: name })}>
        {t("nav.clients")}
      </LinkButton>
      <LinkButton icon="events" href={href(["events"], { username: name })}>
        {t("nav.events")}
      </LinkButton>
      <Button
        needs="admin"
        variant="danger"
        icon="trash"
        disabled={provisioned}
        onClick={() => deleteUser(name, resource.etag, () => navigate(toList().href))}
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
        toBody={(draft, stored) => toRequest(changedMembers(toDraft(stored), draft))}
        onSaved={(stored) => setRenewed(stored.generatedPassword ? stored : null)}
        missing={<Empty icon="users" title={t("users.missing")} />}
      >
        {({ draft }) => <UserFields draft={draft} />}
      </StoredForm>
      {renewed && (
        <CredentialsDialog
          title={t("password.new")}
          user={renewed}
          onClose={() => setRenewed(null)}
        />
      )}
    </Page>
  );
}
