import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { useResource } from "../../api/resource";
import type { AuthTestReport, Backend, MqttAuth } from "../../api/types";
import { reasonText, t } from "../../i18n";
import { type AuthDraft, fromAuthDraft, toAuthDraft } from "../../lib/auth-draft";
import type { Binding } from "../../lib/binding";
import { sameJson } from "../../lib/changes";
import { Button } from "../../ui/button";
import { useCaption } from "../../ui/conflict";
import { confirm } from "../../ui/dialog";
import type { Editor } from "../../ui/editor";
import { Fields, TextField } from "../../ui/fields";
import { useForm } from "../../ui/form";
import { Card } from "../../ui/layout";
import { Badge, Notice } from "../../ui/status";
import { StoredForm } from "../../ui/stored-form";
import { HttpFields, JwtFields, SqlFields } from "./auth-sources";

const BACKENDS: readonly Backend[] = ["builtin", "mysql", "mariadb", "jwt", "http"];

function BackendChoice({ bind, active }: { bind: Binding<Backend>; active: Backend }) {
  const options = BACKENDS.map((backend) => [backend, t(`auth.${backend}`)] as const);
  useCaption(bind.path, { label: t("auth.source"), options });
  return (
    <div class="choices" role="radiogroup" aria-label={t("auth.source")}>
      {options.map(([backend, label]) => (
        <label key={backend}>
          <input
            type="radio"
            name="backend"
            checked={backend === bind.value}
            onChange={() => bind.set(backend)}
          />
          <strong>{label}</strong>
          {backend === active && <Badge tone="good">{t("auth.active")}</Badge>}
        </label>
      ))}
    </div>
  );
}

function Report({ report: { ok, conclusive, message, login } }: { report: AuthTestReport }) {
  return (
    <>
      {conclusive ? (
        <Notice tone={ok ? "good" : "bad"} title={t(ok ? "auth.answers" : "auth.silent")}>
          {message}
        </Notice>
      ) : (
        <Notice tone="warn" title={t("auth.doubt")}>
          {t("auth.doubt.text")}
        </Notice>
      )}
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

/** The report would otherwise appear under the bar that holds Save. */
const reveal = (element: HTMLElement | null): void => element?.scrollIntoView({ block: "nearest" });

function TestCard({ editor, stored }: { editor: Editor<AuthDraft>; stored: MqttAuth }) {
  const login = useForm({ username: "", password: "", clientId: "" }).draft;
  const [result, setResult] = useState<{ of: unknown; report: AuthTestReport } | null>(null);
  const test = async (draft: AuthDraft): Promise<void> => {
    setResult(null);
    const tried = login.value.username || login.value.password ? login.value : undefined;
    const body = { ...fromAuthDraft(draft, stored), login: tried };
    setResult({
      of: [draft, login.value],
      report: await request("POST", url("settings/auth/test"), body),
    });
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
      {result && sameJson(result.of, [editor.draft.value, login.value]) && (
        <div ref={reveal} class="stack">
          <Report report={result.report} />
        </div>
      )}
    </Card>
  );
}

function SourceCard({ draft, active }: { draft: Binding<AuthDraft>; active: Backend }) {
  const { backend } = draft.value;
  return (
    <Card title={t("auth.source")} description={t("auth.source.text")} beside>
      <BackendChoice bind={draft.at("backend")} active={active} />
      <p class="muted">{t(`auth.${backend === "mariadb" ? "mysql" : backend}.text`)}</p>
      {(backend === "mysql" || backend === "mariadb") && <SqlFields sql={draft.at("sql")} />}
      {backend === "jwt" && <JwtFields jwt={draft.at("jwt")} />}
      {backend === "http" && <HttpFields http={draft.at("http")} />}
    </Card>
  );
}

// The switch runs after the dialog has closed, so that a fault can stand beside its field.
const askToSwitch = (): Promise<boolean> =>
  confirm({ title: t("auth.switch.title"), text: t("auth.switch.text"), action: t("auth.switch") });

export function Authentication() {
  return (
    <StoredForm
      resource={useResource<MqttAuth>(url("settings/auth"))}
      method="PUT"
      toDraft={toAuthDraft}
      toBody={fromAuthDraft}
      agree={askToSwitch}
    >
      {(editor, stored) => (
        <>
          <SourceCard draft={editor.draft} active={stored.backend} />
          <TestCard editor={editor} stored={stored} />
        </>
      )}
    </StoredForm>
  );
}
