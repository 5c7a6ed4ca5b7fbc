import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { useResource } from "../../api/resource";
import type { AuthTestReport, Backend, MqttAuth } from "../../api/types";
import { reasonText, t } from "../../i18n";
import { type AuthDraft, fromAuthDraft, toAuthDraft } from "../../lib/auth-draft";
import type { Binding } from "../../lib/binding";
import { Button } from "../../ui/button";
import { confirm } from "../../ui/dialog";
import { type Editor, EditorForm, useEditor } from "../../ui/editor";
import { Fields, TextField } from "../../ui/fields";
import { useForm } from "../../ui/form";
import { Card } from "../../ui/layout";
import { Loaded } from "../../ui/loaded";
import { Badge, Notice } from "../../ui/status";
import { HttpFields, JwtFields, SqlFields } from "./auth-sources";

const BACKENDS: readonly Backend[] = ["builtin", "mysql", "mariadb", "jwt", "http"];

function BackendChoice({ bind, active }: { bind: Binding<Backend>; active: Backend }) {
  return (
    <div class="choices" role="radiogroup" aria-label={t("auth.source")}>
      {BACKENDS.map((backend) => (
        <label key={backend}>
          <input
            type="radio"
            name="backend"
            checked={backend === bind.value}
            onChange={() => bind.set(backend)}
          />
          <strong>{t(`auth.${backend}`)}</strong>
          {backend === active && <Badge tone="good">{t("auth.active")}</Badge>}
        </label>
      ))}
    </div>
  );
}

function Report({ report: { ok, message, login } }: { report: AuthTestReport }) {
  return (
    <>
      <Notice tone={ok ? "good" : "bad"} title={t(ok ? "auth.answers" : "auth.silent")}>
        {message}
      </Notice>
      {login?.allowed === true && (
        <Notice tone="good" title={t("auth.loginAllowed")}>
          {login.superuser ? t("trial.by.superuser") : t("auth.rules", { total: login.acl.length })}
        </Notice>
      )}
      {login?.allowed === false && (
        <Notice tone="warn" title={t("auth.loginRefused")}>
          {reasonText(login.reason)} {login.detail}
        </Notice>
      )}
    </>
  );
}

function TestCard({ editor, stored }: { editor: Editor<AuthDraft>; stored: MqttAuth }) {
  const login = useForm({ username: "", password: "", clientId: "" }).draft;
  const [result, setResult] = useState<{ of: AuthDraft; report: AuthTestReport } | null>(null);
  const test = async (draft: AuthDraft): Promise<void> => {
    setResult(null);
    const tried = login.value.username || login.value.password ? login.value : undefined;
    const body = { ...fromAuthDraft(draft, stored), login: tried };
    setResult({ of: draft, report: await request("POST", url("settings/auth/test"), body) });
  };
  return (
    <Card title={t("auth.test.title")} description={t("auth.test.text")} beside>
      <Fields>
        <TextField
          bind={login.at("username").named("login.username")}
          label={t("label.username")}
          placeholder={t("label.optional")}
        />
        <TextField
          bind={login.at("password").named("login.password")}
          label={t("label.password")}
          placeholder={t("label.optional")}
          type="password"
        />
        <TextField
          bind={login.at("clientId").named("login.clientId")}
          label={t("label.clientId")}
          placeholder={t("label.optional")}
        />
      </Fields>
      <div class="row">
        <Button icon="play" busy={editor.busy} onClick={() => editor.run(test)}>
          {t("auth.test")}
        </Button>
      </div>
      {result?.of === editor.draft.value && <Report report={result.report} />}
    </Card>
  );
}

function AuthForm({ loaded }: { loaded: MqttAuth }) {
  const [stored, setStored] = useState(loaded);
  const editor = useEditor(toAuthDraft(loaded));
  const { draft } = editor;
  const { backend } = draft.value;

  // The switch runs after the dialog has closed, so that a fault can stand beside its field.
  const save = async (value: AuthDraft): Promise<AuthDraft | null> => {
    const agreed = await confirm({
      title: t("auth.switch.title"),
      text: t("auth.switch.text"),
      action: t("auth.switch"),
    });
    if (!agreed) return null;
    const switched = await request<MqttAuth>(
      "PUT",
      url("settings/auth"),
      fromAuthDraft(value, stored),
    );
    setStored(switched);
    return toAuthDraft(switched);
  };

  return (
    <EditorForm editor={editor} save={save}>
      <Card title={t("auth.source")} description={t("auth.source.text")} beside>
        <BackendChoice bind={draft.at("backend")} active={stored.backend} />
        <p class="muted">{t(`auth.${backend === "mariadb" ? "mysql" : backend}.text`)}</p>
        {(backend === "mysql" || backend === "mariadb") && <SqlFields sql={draft.at("sql")} />}
        {backend === "jwt" && <JwtFields jwt={draft.at("jwt")} />}
        {backend === "http" && <HttpFields http={draft.at("http")} />}
      </Card>
      <TestCard editor={editor} stored={stored} />
    </EditorForm>
  );
}

export function Authentication() {
  const resource = useResource<MqttAuth>(url("settings/auth"));
  return <Loaded resource={resource}>{(loaded) => <AuthForm loaded={loaded} />}</Loaded>;
}
