import { invalid, request, url } from "../../api/client";
import { stats } from "../../api/resource";
import type { ImportReport } from "../../api/types";
import { t } from "../../i18n";
import { href, route } from "../../lib/router";
import { useStore } from "../../lib/store";
import { LinkButton } from "../../ui/button";
import { SelectField } from "../../ui/fields";
import { FileField } from "../../ui/file-field";
import { useForm } from "../../ui/form";
import { Card } from "../../ui/layout";
import { Notice } from "../../ui/status";
import { Changes } from "./changes";
import { ImportForm } from "./import-form";
import { MosquittoImport } from "./mosquitto";

const MODES = ["merge", "replace"] as const;
const BLANK = { file: [] as File[], mode: "merge" as (typeof MODES)[number] };

/** The file goes as it is, so that the server's line numbers are the file's. */
async function send(
  { file: [file], mode }: typeof BLANK,
  dryRun: boolean,
  ifMatch?: string,
): Promise<ImportReport> {
  if (!file) throw invalid("file", t("import.noFile"));
  return request("POST", url("import", { mode, dryRun }), file, { ifMatch });
}

function Report({ sections, changes, warnings }: ImportReport) {
  return (
    <>
      <Changes sections={sections} changes={changes} />
      {warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
    </>
  );
}

function ImportCard() {
  const form = useForm(BLANK);
  const { mode } = form.draft.value;
  return (
    <Card title={t("import.title")} description={t("import.text")} beside>
      <ImportForm
        form={form}
        send={send}
        warning={t(`import.${mode}.text`)}
        showReport={(report) => <Report {...report} />}
      >
        <FileField bind={form.draft.at("file")} label={t("import.file")} />
        <SelectField
          bind={form.draft.at("mode")}
          label={t("import.mode")}
          hint={t(`import.${mode}.text`)}
          options={MODES.map((name) => [name, t(`import.${name}`)])}
        />
      </ImportForm>
    </Card>
  );
}

function Download({ name, extension }: { name: "export" | "backup"; extension: string }) {
  const hasHistory = Boolean(useStore(stats)?.history);
  const file = `elxmqttbroker-${name}.${extension}`;
  return (
    <Card title={t(`${name}.title`)} description={t(`${name}.text`)} beside>
      <p class="muted">{t(`${name}.note`)}</p>
      <div class="row">
        <LinkButton icon="download" href={url(name)} download={file}>
          {t(`${name}.action`)}
        </LinkButton>
        {name === "backup" && hasHistory && (
          <LinkButton icon="download" href={url(name, { history: "true" })} download={file}>
            {t("backup.withHistory")}
          </LinkButton>
        )}
      </div>
    </Card>
  );
}

export function Transfer() {
  if (useStore(route).segments[2] === "mosquitto") return <MosquittoImport />;
  return (
    <>
      <Download name="backup" extension="tar" />
      <Download name="export" extension="json" />
      <ImportCard />
      <Card title={t("mosquitto.title")} description={t("mosquitto.text")} beside>
        <div class="row">
          <LinkButton icon="upload" href={href(["settings", "transfer", "mosquitto"])}>
            {t("mosquitto.title")}
          </LinkButton>
        </div>
      </Card>
    </>
  );
}
