import { useEffect, useRef, useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { useResource } from "../../api/resource";
import { useMay } from "../../api/role";
import type { StoredSink } from "../../api/types";
import { t } from "../../i18n";
import { Binding } from "../../lib/binding";
import { href, navigate } from "../../lib/router";
import { BLANK_SINK, type SinkDraft, toSinkBody, toSinkDraft } from "../../lib/sink-draft";
import { CreateForm, type Editor, useEditor } from "../../ui/editor";
import { CheckField, Folded, TextField } from "../../ui/fields";
import { FormError } from "../../ui/form";
import { Card, Facts, Page } from "../../ui/layout";
import { StoredForm } from "../../ui/stored-form";
import { toast } from "../../ui/toast";
import { FIRST_SAMPLE, SampleFields, topicFor } from "./sample";
import { SinkFigures } from "./state";
import { TargetFields } from "./target";
import { Output, Result, Test, usePreview } from "./trial";

const LIST = href(["sinks"]);
const REFERENCE = {
  payload: "payload, payload.temp, payload.a.b, payload.list[1], payload_text, payload_bytes",
  message: "id, time, timestamp, topic, topic(2), qos, retain, user_properties.unit",
  sender: "clientid, username, client_attrs.tenant",
  conditions: "= != < <= > >= AND OR NOT, IN (…), BETWEEN, LIKE, IS NULL, CASE WHEN",
  functions:
    "round, abs, min, max, coalesce, lower, upper, substr, replace, split_part, to_time, ||, " +
    "CAST(x AS REAL)",
};
const REFERENCE_PARTS = ["payload", "message", "sender", "conditions", "functions"] as const;

function Rule({ draft, isNew }: { draft: Binding<SinkDraft>; isNew: boolean }) {
  return (
    <Card title={t("sink.rule")} description={t("sink.rule.text")}>
      {isNew && (
        <TextField bind={draft.at("name")} label={t("label.name")} placeholder="readings" />
      )}
      <TextField bind={draft.at("sql")} label="SQL" hint={t("sink.sql.hint")} rows={7} mono />
      <Folded title={t("sink.reference")}>
        <Facts
          facts={REFERENCE_PARTS.map((part) => [
            t(`sink.reference.${part}`),
            <code key={part}>{REFERENCE[part]}</code>,
          ])}
        />
      </Folded>
      <CheckField bind={draft.at("enabled")} label={t("label.enabled")} />
    </Card>
  );
}

function SinkFields({ editor, stored }: { editor: Editor<SinkDraft>; stored?: StoredSink }) {
  const { draft } = editor;
  const mayTry = useMay("admin");
  const [sample, updateSample] = useState(FIRST_SAMPLE);
  const subject = { draft: draft.value, stored, sample };
  const preview = usePreview(subject, mayTry);
  const filters = useRef<string[]>([]);
  filters.current = preview.trial?.filters ?? filters.current;

  // The sample's topic follows FROM, until somebody chooses one.
  const suggested = useRef(FIRST_SAMPLE.topic);
  const [filter] = filters.current;
  useEffect(() => {
    if (filter === undefined || sample.topic !== suggested.current) return;
    suggested.current = topicFor(filter);
    updateSample({ ...sample, topic: suggested.current });
  }, [filter]);

  return (
    <FormError.Provider value={editor.error ?? preview.error}>
      <div class="columns two top">
        <Rule draft={draft} isNew={!stored} />
        {mayTry && (
          <Card title={t("sink.sample")} description={t("sink.sample.text")}>
            <SampleFields
              sample={new Binding(sample, updateSample, "message")}
              filters={filters.current}
            />
            <Result preview={preview} />
          </Card>
        )}
      </div>
      <Card title={t("sink.target")} description={t("sink.target.text")} beside>
        <TargetFields draft={draft} />
        <Output trial={preview.trial} />
        {mayTry && <Test subject={subject} createTable={preview.trial?.createTable} />}
      </Card>
    </FormError.Provider>
  );
}

export function NewSink() {
  const editor = useEditor(BLANK_SINK);
  const create = async (draft: SinkDraft): Promise<void> => {
    await request("POST", url("sinks"), toSinkBody(draft));
    toast(t("form.saved"));
    navigate(LIST);
  };
  return (
    <Page title={t("sinks.new")} back={{ href: LIST, label: t("nav.sinks") }}>
      <CreateForm editor={editor} create={create} action={t("action.save")} cancelHref={LIST}>
        <SinkFields editor={editor} />
      </CreateForm>
    </Page>
  );
}

export function SinkEditor({ name }: { name: string }) {
  return (
    <Page title={name} back={{ href: LIST, label: t("nav.sinks") }}>
      <SinkFigures name={name} />
      <StoredForm
        resource={useResource<StoredSink>(url(["sinks", name]))}
        method="PATCH"
        toDraft={toSinkDraft}
        toBody={toSinkBody}
        cancelHref={LIST}
      >
        {(editor, stored) => <SinkFields editor={editor} stored={stored} />}
      </StoredForm>
    </Page>
  );
}
