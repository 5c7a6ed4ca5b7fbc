import { useState } from "preact/hooks";
import { refreshSession, request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { LIVE_MS } from "../../api/resource";
import { ROLES } from "../../api/role";
import type { Admin, Role } from "../../api/types";
import { t } from "../../i18n";
import { formatDate } from "../../lib/format";
import { href } from "../../lib/router";
import { Name } from "../../parts/links";
import { RoleBadge, RoleField } from "../../parts/role";
import { Button, IconButton } from "../../ui/button";
import { confirm, FormDialog } from "../../ui/dialog";
import { TextField } from "../../ui/fields";
import { useForm } from "../../ui/form";
import { Card, Empty } from "../../ui/layout";
import { actionsColumn, PagedTable } from "../../ui/table";

const BLANK = { username: "", password: "", role: "viewer" as Role };

/** What the dialog works on: an administrator as the list showed it, or nobody for a new one. */
interface Subject {
  admin?: Admin;
  etag?: string;
}

function AdminDialog({ admin, etag, onClose }: Subject & { onClose: () => void }) {
  const form = useForm({ ...BLANK, role: admin?.role ?? BLANK.role });
  const save = async (value: typeof BLANK): Promise<void> => {
    const change = { role: value.role, password: value.password || undefined };
    await (admin
      ? request("PATCH", url(["admins", admin.username]), change, { ifMatch: etag })
      : request("POST", url("admins"), value));
    onClose();
    // It may have been one's own account.
    await refreshSession();
  };
  return (
    <FormDialog
      form={form}
      title={admin?.username ?? t("admins.new")}
      action={t(admin ? "action.save" : "action.create")}
      onSubmit={save}
      onClose={onClose}
    >
      {!admin && <TextField bind={form.draft.at("username")} label={t("label.username")} />}
      <RoleField bind={form.draft.at("role")} roles={ROLES} />
      <TextField
        bind={form.draft.at("password")}
        type="password"
        label={t(admin ? "password.new" : "label.password")}
        hint={t(admin ? "admins.password.hint" : "password.hint")}
      />
    </FormDialog>
  );
}

export function Admins() {
  const [subject, setSubject] = useState<Subject | null>(null);
  const list = usePaged<Admin>("admins", {}, { everyMs: LIVE_MS });

  const close = (): void => {
    setSubject(null);
    list.reload();
  };
  const remove = (name: string) =>
    confirm({
      title: t("admins.delete.title"),
      text: t("admins.delete.text", { name }),
      action: t("action.delete"),
      run: () =>
        request("DELETE", url(["admins", name]), undefined, { ifMatch: list.etagOf(name) }).finally(
          list.reload,
        ),
    });

  const add = (
    <Button variant="primary" icon="plus" onClick={() => setSubject({})}>
      {t("admins.new")}
    </Button>
  );
  const links = (admin: Admin) => (
    <span class="row">
      <Button onClick={() => setSubject({ admin, etag: list.etagOf(admin.username) })}>
        {t("admins.edit")}
      </Button>
      <a href={href(["events"], { type: "admin", username: admin.username })}>{t("nav.events")}</a>
    </span>
  );
  return (
    <Card title={t("admins.title")} description={t("admins.text")} actions={add} flush>
      <PagedTable
        list={list}
        rowKey={(admin) => admin.username}
        columns={[
          { label: t("label.name"), kind: "main", cell: (admin) => <Name text={admin.username} /> },
          { label: t("label.role"), cell: ({ role }) => <RoleBadge of={role} /> },
          {
            label: t("label.created"),
            cell: ({ createdAt }) => createdAt && formatDate(createdAt),
          },
          { label: t("users.account"), cell: links },
          actionsColumn<Admin>(({ username }) => (
            <IconButton
              icon="trash"
              label={t("action.deleteNamed", { name: username })}
              onClick={() => remove(username)}
            />
          )),
        ]}
        empty={<Empty icon="profile" title={t("admins.empty")} text={t("admins.empty.text")} />}
      />
      {subject && <AdminDialog {...subject} onClose={close} />}
    </Card>
  );
}
