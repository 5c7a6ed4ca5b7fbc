import { useState } from "preact/hooks";
import { invalid, request, url } from "../../api/client";
import { useProvisioned } from "../../api/provision";
import { LIVE_MS, useResource } from "../../api/resource";
import type { AclRule, NamedValue, Settings, User } from "../../api/types";
import { t } from "../../i18n";
import { attributesPatch, repeatedName, toPairs } from "../../lib/attributes";
import type { Binding } from "../../lib/binding";
import { changedMembers } from "../../lib/changes";
import { formatDateTime, formatDuration } from "../../lib/format";
import { href, hrefBack, navigate } from "../../lib/router";
import { AclEditor } from "../../parts/acl-editor";
import { ClientIdsCard } from "../../parts/client-ids";
import { PublishCommand } from "../../parts/connect";
import { Button, LinkButton } from "../../ui/button";
import { Copyable } from "../../ui/copy";
import { confirm, Dialog, DoneButton } from "../../ui/dialog";
import { CreateForm, useEditor } from "../../ui/editor";
import { CheckField, Fields, SelectField, TextField } from "../../ui/fields";
import { Card, Empty, type Link, Page } from "../../ui/layout";
import { Notice } from "../../ui/status";
import { StoredForm } from "../../ui/stored-form";
import { LastSeen } from "./last-seen";
import { MembershipCard } from "./membership";

interface Draft {
  username: string;
  password: string;
  generatePassword: boolean;
  noPassword: boolean;
  enabled: boolean;
  acl: AclRule[];
  groups: string[];
  attributes: NamedValue[];
  clientIds: string[];
  keepOldPasswordSeconds: number;
}

const KEEP_OLD_S = [3600, 86400, 7 * 86400, 30 * 86400];

const toList = (): Link => ({ href: hrefBack(["users"]), label: t("nav.users") });

function toDraft(user: User): Draft {
  const { username, enabled, acl, groups, clientIds, noPassword = false } = user;
  return {
    username,
    enabled,
    acl,
    groups,
    attributes: toPairs(user.attributes),
    clientIds,
    noPassword,
    password: "",
    generatePassword: false,
    keepOldPasswordSeconds: 0,
  };
}

const BLANK = toDraft({
  username: "",
  enabled: true,
  acl: [],
  groups: [],
  attributes: {},
  clientIds: [],
});

/** The API takes only one of a password, the wish for one, and the wish for none. */
function toRequest(changes: Partial<Draft>, stored?: User): object {
  const { password, generatePassword, attributes, ...others } = changes;
  const name = repeatedName(attributes ?? []);
  if (name) throw invalid("", t("attributes.repeated", { name }));
  const rest = {
    ...others,
    attributes: attributes && attributesPatch(attributes, stored?.attributes),
  };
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

function OldPasswordNotice({ user, onEnded }: { user: User; onEnded: () => void }) {
  if (!user.oldPasswordUntil) return null;
  const end = (): void => {
    void confirm({
      title: t("users.oldPassword.end"),
      text: t("users.oldPassword.end.text", { name: user.username }),
      action: t("users.oldPassword.end"),
      run: () =>
        request("PATCH", url(["users", user.username]), { keepOldPasswordSeconds: 0 }).then(
          onEnded,
        ),
    });
  };
  const action = (
    <Button needs="admin" onClick={end}>
      {t("users.oldPassword.end")}
    </Button>
  );
  return (
    <Notice action={action}>
      {t("users.oldPassword.until", { time: formatDateTime(user.oldPasswordUntil) })}
    </Notice>
  );
}

/** `stored` is absent for a new user. */
function UserFields({ draft, stored }: { draft: Binding<Draft>; stored?: User }) {
  const { username, generatePassword, noPassword, enabled, acl, groups, clientIds } = draft.value;
  const attributes = attributesPatch(draft.value.attributes, stored?.attributes);
  const isNew = !stored;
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
          {!isNew && (
            <SelectField
              bind={draft.at("keepOldPasswordSeconds")}
              label={t("users.oldPassword")}
              hint={t("users.oldPassword.hint")}
              options={[
                [0, t("users.oldPassword.none")],
                ...KEEP_OLD_S.map((seconds) => [seconds, formatDuration(seconds)] as const),
              ]}
            />
          )}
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
          about={() => ({ username, acl, groups, attributes, clientIds })}
          refusal={enabled ? undefined : "user_disabled"}
          emptyText={t("users.acl.empty")}
        />
      </Card>
      <MembershipCard groups={draft.at("groups")} attributes={draft.at("attributes")} />
      <ClientIdsCard bind={draft.at("clientIds")} />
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
        <UserFields draft={editor.draft} />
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
      {resource.data && <OldPasswordNotice user={resource.data} onEnded={resource.reload} />}
      {resource.data && (
        <p>
          {t("presence.lastSeen")}: <LastSeen user={resource.data} />
        </p>
      )}
      <StoredForm
        resource={resource}
        method="PATCH"
        toDraft={toDraft}
        toBody={(draft, stored) => toRequest(changedMembers(toDraft(stored), draft), stored)}
        onSaved={(stored) => setRenewed(stored.generatedPassword ? stored : null)}
        missing={<Empty icon="users" title={t("users.missing")} />}
      >
        {({ draft }, stored) => <UserFields draft={draft} stored={stored} />}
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
