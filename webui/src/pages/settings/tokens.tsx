import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { LIVE_MS } from "../../api/resource";
import { ROLES } from "../../api/role";
import type { Token } from "../../api/types";
import { t } from "../../i18n";
import { formatDate } from "../../lib/format";
import { shellCommand } from "../../lib/shell";
import { Name } from "../../parts/links";
import { RoleBadge, RoleField } from "../../parts/role";
import { Button, LinkButton } from "../../ui/button";
import { Copyable } from "../../ui/copy";
import { confirm, Dialog, DoneButton, FormDialog } from "../../ui/dialog";
import { ExpiryFields, expiryTime, NO_EXPIRY } from "../../ui/expiry";
import { TextField } from "../../ui/fields";
import { useForm } from "../../ui/form";
import { Card, Empty } from "../../ui/layout";
import { Badge, Notice, Until } from "../../ui/status";
import { actionsColumn, PagedTable } from "../../ui/table";

const PERIODS_S = [7, 30, 90, 365].map((days) => days * 86_400);
const BLANK = { name: "", role: "admin" as Token["role"], expiresAt: NO_EXPIRY };

function Secret({ made, onClose }: { made: Token; onClose: () => void }) {
  const { token = "", role } = made;
  const example = new URL(role === "metrics" ? "metrics" : url("stats"), location.href).href;
  return (
    <Dialog title={t("tokens.created")} onClose={onClose}>
      <Notice tone="warn">{t("tokens.shownOnce")}</Notice>
      <Copyable text={token} />
      <p>{t("users.tryIt")}</p>
      <Copyable text={shellCommand(["curl", "-H", `Authorization: Bearer ${token}`, example])} />
      <DoneButton onClick={onClose} />
    </Dialog>
  );
}

function NewToken({ onCreated, onClose }: { onCreated: () => void; onClose: () => void }) {
  const form = useForm(BLANK);
  const [made, setMade] = useState<Token>();
  const create = async (value: typeof BLANK): Promise<void> => {
    const body = { ...value, expiresAt: expiryTime(value.expiresAt, "expiresAt") };
    setMade(await request<Token>("POST", url("tokens"), body));
    onCreated();
  };
  if (made) return <Secret made={made} onClose={onClose} />;
  return (
    <FormDialog
      form={form}
      title={t("tokens.new")}
      action={t("action.create")}
      onSubmit={create}
      onClose={onClose}
    >
      <TextField
        bind={form.draft.at("name")}
        label={t("label.name")}
        hint={t("tokens.name.hint")}
      />
      <ExpiryFields bind={form.draft.at("expiresAt")} periods={PERIODS_S} />
      <RoleField bind={form.draft.at("role")} roles={["metrics", ...ROLES]} />
    </FormDialog>
  );
}

function Expiry({ time }: { time: string | null }) {
  if (time === null) return <>{t("expiry.never")}</>;
  return Date.parse(time) < Date.now() ? (
    <Badge tone="bad">{t("state.expired")}</Badge>
  ) : (
    <Until time={time} />
  );
}

export function Tokens() {
  const [adding, setAdding] = useState(false);
  const list = usePaged<Token>("tokens", {}, { everyMs: LIVE_MS });

  const revoke = ({ id, name }: Token) =>
    confirm({
      title: t("tokens.revoke.title"),
      text: t("tokens.revoke.text", { name }),
      action: t("tokens.revoke"),
      run: () =>
        request("DELETE", url(["tokens", id]), undefined, { ifMatch: list.etagOf(id) }).finally(
          list.reload,
        ),
    });

  const actions = (
    <>
      <LinkButton
        variant="quiet"
        icon="download"
        href={url("openapi.json")}
        download="openapi.json"
      >
        OpenAPI
      </LinkButton>
      <Button needs="admin" variant="primary" icon="plus" onClick={() => setAdding(true)}>
        {t("tokens.new")}
      </Button>
    </>
  );
  return (
    <Card title={t("tokens.title")} description={t("tokens.text")} actions={actions} flush>
      <PagedTable
        list={list}
        rowKey={(token) => token.id}
        columns={[
          { label: t("label.name"), kind: "main", cell: ({ name }) => <Name text={name} /> },
          { label: t("label.role"), cell: ({ role }) => <RoleBadge of={role} /> },
          { label: t("label.created"), cell: ({ createdAt }) => formatDate(createdAt) },
          { label: t("label.expires"), cell: ({ expiresAt }) => <Expiry time={expiresAt} /> },
          actionsColumn<Token>((token) => (
            <Button needs="admin" variant="danger" onClick={() => revoke(token)}>
              {t("tokens.revoke")}
            </Button>
          )),
        ]}
        empty={<Empty icon="key" title={t("tokens.empty")} text={t("tokens.empty.text")} />}
      />
      {adding && <NewToken onCreated={list.reload} onClose={() => setAdding(false)} />}
    </Card>
  );
}
