import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { useResource } from "../../api/resource";
import type { AuthTestReport, Backend, MqttAuth, SourceName } from "../../api/types";
import { reasonText, t } from "../../i18n";
import { type AuthDraft, fromAuthDraft, sourcesOf, toAuthDraft } from "../../lib/auth-draft";
import type { Binding } from "../../lib/binding";
import { sameJson } from "../../lib/changes";
import { detailText } from "../../parts/events";
import { Button } from "../../ui/button";
import { useCaption } from "../../ui/conflict";
import { confirm } from "../../ui/dialog";
import type { Editor } from "../../ui/editor";
import { reveal } from "../../ui/editor";
import { Fields, SelectField, TextField } from "../../ui/fields";
import { useForm } from "../../ui/form";
import { Card } from "../../ui/layout";
import { ListEditor } from "../../ui/list-editor";
import { Badge, Notice } from "../../ui/status";
import { StoredForm } from "../../ui/stored-form";
import { HttpFields, JwtFields, SqlFields } from "./auth-sources";

const DATABASES: readonly SourceName[] = ["mysql", "mariadb", "postgres"];
const SOURCES: readonly SourceName[] = ["builtin", ...DATABASES, "jwt", "http"];
const BACKENDS: readonly Backend[] = [...SOURCES, "chain"];

/** The databases share one section of the settings. */
const sectionOf = (name: SourceName) =>
  name === "builtin" || name === "jwt" || name === "http" ? name : "sql";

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

function Report({
  report: { ok, conclusive, message, disconnects, login },
}: {
  report: AuthTestReport;
}) {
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
      {ok && <p class="muted">{t("auth.disconnects", { total: disconnects })}</p>}
      {login?.allowed === true && (
        <Notice tone="good" title={t("auth.loginAllowed")}>
          {login.superuser ? t("trial.by.superuser") : t("auth.rules", { total: login.acl.length })}
        </Notice>
      )}
      {login?.allowed === false && (
        <Notice tone="warn" title={t("auth.loginRefused")}>
          {reasonText(login.reason)} {detailText(login.reason, login.detail)}
        </Notice>
      )}
    </>
  );
}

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

function SourceFields({ name, draft }: { name: SourceName; draft: Binding<AuthDraft> }) {
  const section = sectionOf(name);
  return (
    <>
      <p class="muted">{t(`auth.${section}.text`)}</p>
      {section === "sql" && <SqlFields sql={draft.at("sql")} isPostgres={name === "postgres"} />}
      {section === "jwt" && <JwtFields jwt={draft.at("jwt")} />}
      {section === "http" && <HttpFields http={draft.at("http")} />}
    </>
  );
}

function ChainEditor({ bind }: { bind: Binding<SourceName[]> }) {
  const options = SOURCES.map((name) => [name, t(`auth.${name}`)] as const);
  const used = bind.value.map(sectionOf);
  const next = (["builtin", "jwt", "postgres"] as const).find(
    (name) => !used.includes(sectionOf(name)),
  );
  return (
    <>
      <p class="muted">{t("auth.chain.text")}</p>
      <ListEditor<SourceName>
        bind={bind}
        label={t("auth.chain")}
        blank={next ?? "http"}
        addLabel={t("auth.chain.add")}
        ordered
      >
        {(name) => <SelectField bind={name} label={t("auth.chain.source")} options={options} />}
      </ListEditor>
    </>
  );
}

function SourceCards({ draft, active }: { draft: Binding<AuthDraft>; active: Backend }) {
  const { backend } = draft.value;
  const sections = new Map(sourcesOf(draft.value).map((name) => [sectionOf(name), name]));
  sections.delete("builtin");
  return (
    <>
      <Card title={t("auth.source")} description={t("auth.source.text")} beside>
        <BackendChoice bind={draft.at("backend")} active={active} />
        {backend === "chain" ? (
          <ChainEditor bind={draft.at("chain")} />
        ) : (
          <SourceFields name={backend} draft={draft} />
        )}
      </Card>
      {backend === "chain" &&
        [...sections].map(([section, name]) => (
          <Card key={section} title={t(`auth.${name}`)} beside>
            <SourceFields name={name} draft={draft} />
          </Card>
        ))}
    </>
  );
}

// The switch runs after the dialog has closed, so that a fault can stand beside its field. A fault
// of this test is left for the switch to report.
async function askToSwitch(draft: AuthDraft, stored: MqttAuth): Promise<boolean> {
  const body = fromAuthDraft(draft, stored);
  const report = await request<AuthTestReport>("POST", url("settings/auth/test"), body).catch(
    () => null,
  );
  const count = report ? ` ${t("auth.disconnects", { total: report.disconnects })}` : "";
  const text = t("auth.switch.text") + count;
  return confirm({ title: t("auth.switch.title"), text, action: t("auth.switch") });
}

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
          <SourceCards draft={editor.draft} active={stored.backend} />
          <TestCard editor={editor} stored={stored} />
        </>
      )}
    </StoredForm>
  );
}
