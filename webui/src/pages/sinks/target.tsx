// The fields of each kind of target.

import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import type { SinkDraft } from "../../lib/sink-draft";
import { PairsEditor } from "../../parts/pairs-editor";
import { Segmented } from "../../ui/controls";
import {
  CheckField,
  Fields,
  Folded,
  NumberField,
  QosField,
  SelectField,
  TextField,
} from "../../ui/fields";

const KINDS = ["postgres", "mysql", "http", "publish"] as const;
const METHODS = ["POST", "PUT", "PATCH"] as const;
const FORMATS = ["json", "influx", "form", "text"] as const;
const DSN_EXAMPLES = {
  postgres: "postgres://mqtt:PASSWORD@db.example.com:5432/iot",
  mysql: "mqtt:PASSWORD@tcp(db.example.com:3306)/iot",
};
const TEMPLATE_EXAMPLES = {
  json: `{"text": "\${topic} is at \${temp} °C"}`,
  influx: `climate,topic=\${topic} temp=\${temp}`,
  form: `title=\${topic}&message=\${temp}`,
  text: `\${topic} is at \${temp} °C`,
};

type Format = (typeof FORMATS)[number];

function Template({ bind, format }: { bind: Binding<string>; format: Format }) {
  return (
    <TextField
      bind={bind}
      label={t("sink.template")}
      hint={t(format === "json" ? "sink.template.jsonHint" : "sink.template.hint")}
      placeholder={TEMPLATE_EXAMPLES[format]}
      rows={3}
      mono
    />
  );
}

function Http({ http }: { http: Binding<SinkDraft["http"]> }) {
  return (
    <>
      <Fields>
        <TextField
          bind={http.at("url")}
          label="URL"
          placeholder="https://example.com/hooks/readings"
          mono
          wide
        />
        <SelectField
          bind={http.at("method")}
          label={t("sink.method")}
          options={METHODS.map((method) => [method, method])}
        />
        <SelectField
          bind={http.at("format")}
          label={t("sink.format")}
          options={FORMATS.map((format) => [format, t(`sink.format.${format}`)])}
        />
      </Fields>
      <Template bind={http.at("template")} format={http.value.format} />
      <PairsEditor bind={http.at("headers")} label={t("http.headers")} />
    </>
  );
}

function Database({ draft, kind }: { draft: Binding<SinkDraft>; kind: "postgres" | "mysql" }) {
  return (
    <Fields>
      <TextField
        bind={draft.at(kind).at("dsn")}
        label={t("sink.dsn")}
        placeholder={DSN_EXAMPLES[kind]}
        hint={t("sink.dsn.hint", { example: DSN_EXAMPLES[kind] })}
        mono
        wide
      />
      <TextField
        bind={draft.at(kind).at("table")}
        label={t("sink.table")}
        hint={t("sink.table.hint")}
        placeholder="readings"
        mono
        wide
      />
    </Fields>
  );
}

function Publish({ publish }: { publish: Binding<SinkDraft["publish"]> }) {
  return (
    <>
      <Fields>
        <TextField
          bind={publish.at("topic")}
          label={t("sink.topic")}
          placeholder={`alarm/\${topic}`}
          mono
          wide
        />
        <QosField bind={publish.at("qos")} />
        <SelectField
          bind={publish.at("format")}
          label={t("sink.format")}
          options={(["json", "text"] as const).map((name) => [name, t(`sink.format.${name}`)])}
        />
      </Fields>
      <Template bind={publish.at("template")} format={publish.value.format} />
      <CheckField bind={publish.at("retain")} label={t("publish.retain")} />
    </>
  );
}

export function TargetFields({ draft }: { draft: Binding<SinkDraft> }) {
  const { kind } = draft.value;
  return (
    <>
      <div class="row">
        {" "}
        <Segmented
          label={t("sink.target")}
          value={kind}
          onChange={(chosen) => draft.at("kind").set(chosen)}
          options={KINDS.map((name) => [name, t(`sink.kind.${name}`)])}
        />
      </div>
      {kind === "http" && <Http http={draft.at("http")} />}
      {kind === "publish" && <Publish publish={draft.at("publish")} />}
      {(kind === "postgres" || kind === "mysql") && <Database key={kind} {...{ draft, kind }} />}
      {kind !== "publish" && (
        <Folded title={t("sink.more")}>
          <Fields>
            <NumberField bind={draft.at("batchSize")} label={t("sink.batchSize")} />
            <NumberField
              bind={draft.at("timeoutSeconds")}
              label={t("auth.timeout")}
              suffix={t("unit.seconds")}
            />
          </Fields>
          {kind === "http" && (
            <TextField
              bind={draft.at("http").at("ca")}
              label={t("tls.ca")}
              hint={t("tls.ca.hint")}
              rows={3}
              mono
            />
          )}
        </Folded>
      )}
    </>
  );
}
