import { useState } from "preact/hooks";
import { ApiError, invalid, request, url } from "../../api/client";
import type { MosquittoNote, MosquittoReport } from "../../api/types";
import { t } from "../../i18n";
import { Button } from "../../ui/button";
import { Copyable } from "../../ui/copy";
import { CheckField, Fields } from "../../ui/fields";
import { FileField } from "../../ui/file-field";
import { useForm } from "../../ui/form";
import { Card } from "../../ui/layout";
import { Badge, type Tone } from "../../ui/status";
import { Table } from "../../ui/table";
import { Changes } from "./changes";
import { ImportForm } from "./import-form";

/** The gravest first, which is also the order of the report. */
const NOTE_TONES: Record<MosquittoNote["kind"], Tone> = {
  error: "bad",
  warning: "warn",
  skipped: "warn",
  changed: "info",
  imported: "good",
};
const NOTES_AT_A_TIME = 100;
const BRIDGE_FILE = /^[ \t]*bridge_(?:ca|cert|key)file[ \t](.+)/gm;

interface NamedText {
  name: string;
  text: string;
}

const BLANK = {
  config: [] as File[],
  includes: [] as File[],
  passwordFile: [] as File[],
  aclFile: [] as File[],
  dynamicSecurity: [] as File[],
  certificates: [] as File[],
  skipInvalid: false,
  overwrite: false,
};

/** A browser refuses to read a file that changed after it was chosen. */
const read = (file: File): Promise<string> =>
  file.text().catch(() => {
    throw new ApiError("invalid_input", t("import.unreadable", { name: file.name }));
  });
const readFirst = ([file]: File[]): Promise<string> | undefined => file && read(file);

const readAll = (files: File[]): Promise<NamedText[]> =>
  Promise.all(files.map(async (file) => ({ name: file.name, text: await read(file) })));

/** A browser tells a file's name only; the server wants the path that the configuration gives. */
function byConfiguredPath(files: NamedText[], configuration: string): Record<string, string> {
  const paths = Array.from(configuration.matchAll(BRIDGE_FILE), ([, path = ""]) => path.trim());
  const entries = files.flatMap(({ name, text }) => {
    const named = new Set(paths.filter((path) => path.split(/[\\/]/).at(-1) === name));
    if (named.size !== 1) throw invalid("certificates", t("mosquitto.unnamed", { name }));
    return [...named].map((path) => [path, text]);
  });
  return Object.fromEntries(entries);
}

async function send(
  draft: typeof BLANK,
  dryRun: boolean,
  ifMatch?: string,
): Promise<MosquittoReport> {
  const { skipInvalid, overwrite } = draft;
  const { passwordFile, aclFile, dynamicSecurity } = draft;
  if ([draft.config, draft.includes, passwordFile, aclFile, dynamicSecurity].flat().length === 0) {
    throw invalid("config", t("import.noFile"));
  }
  const config = await readFirst(draft.config);
  // Mosquitto reads an include_dir in alphabetical order.
  const includes = (await readAll(draft.includes)).sort((a, b) =>
    a.name.localeCompare(b.name, "en"),
  );
  const configuration = [config, ...includes.map(({ text }) => text)].join("\n");
  const body = {
    config,
    // An empty list would say that the include_dir is empty, and silence the warning about it.
    includes: includes.length > 0 ? includes : undefined,
    passwordFile: await readFirst(passwordFile),
    aclFile: await readFirst(aclFile),
    dynamicSecurity: await readFirst(dynamicSecurity),
    files: byConfiguredPath(await readAll(draft.certificates), configuration),
    skipInvalid,
    overwrite,
    dryRun,
  };
  return request("POST", url("import/mosquitto"), body, { ifMatch });
}

/** The report calls the main files by their keys in the request. */
function withFileNames(
  notes: MosquittoNote[],
  { config, passwordFile, aclFile, dynamicSecurity }: typeof BLANK,
): MosquittoNote[] {
  const chosen = new Map(Object.entries({ config, passwordFile, aclFile, dynamicSecurity }));
  return notes.map((note) => ({ ...note, file: chosen.get(note.file)?.[0]?.name ?? note.file }));
}

function Notes({ notes }: { notes: MosquittoNote[] }) {
  const [shown, setShown] = useState(NOTES_AT_A_TIME);
  const ordered = Object.keys(NOTE_TONES).flatMap((kind) =>
    notes.filter((note) => note.kind === kind),
  );
  return (
    <div class="inset">
      <Table
        rows={ordered.slice(0, shown)}
        rowKey={(_, index) => index}
        columns={[
          {
            label: t("mosquitto.outcome"),
            cell: ({ kind }) => <Badge tone={NOTE_TONES[kind]}>{t(`note.${kind}`)}</Badge>,
          },
          {
            label: t("mosquitto.place"),
            cell: ({ file, line }) => (
              <span class="nowrap">{line > 0 ? `${file}:${line}` : file}</span>
            ),
          },
          {
            label: t("mosquitto.note"),
            kind: "main",
            cell: ({ message, text }) => (
              <>
                <p>{message}</p>
                {text && <code class="muted">{text}</code>}
              </>
            ),
          },
        ]}
      />
      {notes.length > shown && (
        <Button variant="quiet" onClick={() => setShown(shown + NOTES_AT_A_TIME)}>
          {t("list.more", { total: notes.length - shown })}
        </Button>
      )}
    </div>
  );
}

function Report({ sections, changes, notes, notesOmitted, configJson }: MosquittoReport) {
  return (
    <>
      <Changes sections={sections} changes={changes} />
      {notes.length > 0 && <Notes notes={notes} />}
      {notesOmitted ? <p class="muted">{t("mosquitto.omitted", { total: notesOmitted })}</p> : null}
      {Object.keys(configJson).length > 0 && (
        <>
          <p>{t("mosquitto.configJson")}</p>
          <Copyable text={JSON.stringify(configJson, null, 2)} />
        </>
      )}
    </>
  );
}

export function MosquittoImport() {
  const form = useForm(BLANK);
  const { draft } = form;
  return (
    <>
      <Card title={t("mosquitto.title")} description={t("mosquitto.text")}>
        <ImportForm
          form={form}
          send={send}
          warning={t(draft.value.overwrite ? "mosquitto.confirmOverwrite" : "mosquitto.confirm")}
          stops={({ notes }) => notes.some(({ kind }) => kind === "error")}
          showReport={(report) => (
            <Report {...report} notes={withFileNames(report.notes, draft.value)} />
          )}
        >
          <Fields>
            <FileField
              bind={draft.at("config")}
              label={t("mosquitto.config")}
              hint="/etc/mosquitto/mosquitto.conf"
            />
            <FileField
              bind={draft.at("includes")}
              label={t("mosquitto.includes")}
              hint="include_dir"
              multiple
            />
            <FileField
              bind={draft.at("passwordFile")}
              label={t("mosquitto.passwordFile")}
              hint="password_file"
            />
            <FileField bind={draft.at("aclFile")} label={t("mosquitto.aclFile")} hint="acl_file" />
            <FileField
              bind={draft.at("dynamicSecurity")}
              label={t("mosquitto.dynamicSecurity")}
              hint="dynamic-security.json"
            />
            <FileField
              bind={draft.at("certificates")}
              label={t("mosquitto.certificates")}
              hint="bridge_cafile, bridge_certfile, bridge_keyfile"
              multiple
            />
          </Fields>
          <CheckField
            bind={draft.at("skipInvalid")}
            label={t("mosquitto.skipInvalid")}
            hint={t("mosquitto.skipInvalid.hint")}
          />
          <CheckField bind={draft.at("overwrite")} label={t("mosquitto.overwrite")} />
        </ImportForm>
      </Card>
      <Card title={t("mosquitto.command")} description={t("mosquitto.command.text")}>
        <Copyable text="elxmqttctl import mosquitto /etc/mosquitto/mosquitto.conf --switch-over" />
      </Card>
    </>
  );
}
