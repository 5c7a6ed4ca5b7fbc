import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { invalid, url } from "../../api/client";
import { useMay } from "../../api/role";
import type { UserImportReport } from "../../api/types";
import { type Progress, upload } from "../../api/upload";
import { t } from "../../i18n";
import { formatCount } from "../../lib/format";
import { guardLeaving, hrefBack } from "../../lib/router";
import { Button } from "../../ui/button";
import { confirm } from "../../ui/dialog";
import { FileField } from "../../ui/file-field";
import { useForm } from "../../ui/form";
import { Card, Facts, Page } from "../../ui/layout";
import { NotAllowed } from "../../ui/sections";
import { Meter, Notice } from "../../ui/status";
import { Changes } from "../settings/changes";
import { ImportForm } from "../settings/import-form";

const BLANK = { file: [] as File[] };
const EXAMPLE = "username,groups,tenant\nmeter-1,meters,acme\nmeter-2,meters|beta,acme";

/** With a BOM, without which a spreadsheet misreads names that are not ASCII. */
function download(csv: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", csv], { type: "text/csv" }));
  link.download = "passwords.csv";
  link.click();
  URL.revokeObjectURL(link.href);
}

function Report({ sections, changes, attributes, generated }: UserImportReport) {
  return (
    <>
      <Changes sections={sections} changes={changes} />
      <Facts
        facts={[
          [t("attributes.title"), attributes.join(", ")],
          [t("csv.generated"), formatCount(generated)],
        ]}
      />
    </>
  );
}

export function UserImportPage() {
  const form = useForm(BLANK);
  const [progress, setProgress] = useState<Progress | null>(null);
  // They stay through later previews, which would otherwise take the only copy away.
  const [passwords, setPasswords] = useState({ csv: "", saved: true });
  const abort = useMemo(() => new AbortController(), []);
  useEffect(() => () => abort.abort(), [abort]);

  const atStake = progress ? "running" : passwords.saved ? null : "unsaved";
  useLayoutEffect(() => {
    if (!atStake) return undefined;
    const text = t(`csv.leave.${atStake}`);
    return guardLeaving(() => confirm({ title: t("csv.leave"), text, action: t("form.leave") }));
  }, [atStake]);

  const send = async ({ file: [file] }: typeof BLANK, dryRun: boolean, ifMatch?: string) => {
    if (!file) throw invalid("file", t("import.noFile"));
    if (!dryRun && !passwords.saved) throw invalid("", t("csv.shownOnce"));
    const report = await upload<UserImportReport>(url("import/users", { dryRun }), file, {
      signal: abort.signal,
      ifMatch,
      onProgress: setProgress,
    }).finally(() => setProgress(null));
    if (report.passwords) setPasswords({ csv: report.passwords, saved: false });
    return report;
  };
  const save = (): void => {
    download(passwords.csv);
    setPasswords({ ...passwords, saved: true });
  };

  if (!useMay("admin")) return <NotAllowed />;
  return (
    <Page title={t("csv.title")} back={{ href: hrefBack(["users"]), label: t("nav.users") }}>
      <Card title={t("csv.file")} description={t("csv.text")} beside>
        <ImportForm
          form={form}
          send={send}
          warning={t("csv.warning")}
          showReport={(report) => <Report {...report} />}
        >
          <pre class="mono small">{EXAMPLE}</pre>
          <FileField bind={form.draft.at("file")} label={t("csv.file")} hint={t("csv.columns")} />
          {progress && (
            <Meter
              label={t("csv.hashing")}
              text={`${formatCount(progress.done)} / ${formatCount(progress.total)}`}
              share={progress.done / progress.total}
              harmless
            />
          )}
        </ImportForm>
        {passwords.csv && (
          <Notice
            tone="warn"
            action={
              <Button variant="primary" icon="download" onClick={save}>
                {t("csv.download")}
              </Button>
            }
          >
            {t("csv.shownOnce")}
          </Notice>
        )}
      </Card>
    </Page>
  );
}
