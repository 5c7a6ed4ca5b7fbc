import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { ApiError } from "../../api/client";
import type { Preview } from "../../api/types";
import { t } from "../../i18n";
import { Button } from "../../ui/button";
import { confirm } from "../../ui/dialog";
import { Form, type FormState } from "../../ui/form";
import { Notice } from "../../ui/status";

interface ImportFormProps<T, R> {
  form: FormState<T>;
  /** `ifMatch` is the preview's ETag. */
  send: (value: T, dryRun: boolean, ifMatch?: string) => Promise<R>;
  /** What to be sure of before importing. */
  warning: string;
  /** The report says that the import cannot go ahead, or did not. */
  stops?: (report: R) => boolean;
  showReport: (report: R) => ComponentChildren;
  children: ComponentChildren;
}

/** Imports only what was previewed: a change to the form, or on the server, asks for a new preview. */
export function ImportForm<T, R extends Preview>({
  form,
  send,
  stops,
  ...props
}: ImportFormProps<T, R>) {
  const [last, setLast] = useState<{ of: T; report: R; dryRun: boolean } | null>(null);
  const result = last?.of === form.draft.value ? last : null;
  const stopped = result !== null && stops?.(result.report) === true;

  const attempt = async (value: T, dryRun: boolean, ifMatch?: string): Promise<void> => {
    setLast(null);
    setLast({ of: value, report: await send(value, dryRun, ifMatch), dryRun });
  };
  const apply = async (value: T): Promise<void> => {
    const question = { title: t("import.confirm"), text: props.warning, action: t("import.apply") };
    if (!(await confirm(question))) return;
    await attempt(value, false, result?.report.etag).catch(async (error: ApiError) => {
      if (error.code !== "changed") throw error;
      await attempt(value, true);
      throw new ApiError(error.code, t("import.outdated"));
    });
  };

  const footer = (
    <div class="row">
      <Button type="submit" icon="eye" busy={form.busy}>
        {t("import.preview")}
      </Button>
      <Button
        variant="primary"
        icon="upload"
        disabled={!result?.dryRun || stopped}
        onClick={() => form.run(apply)}
      >
        {t("import.apply")}
      </Button>
    </div>
  );
  return (
    <Form form={form} onSubmit={(value) => attempt(value, true)} footer={footer}>
      {props.children}
      {result && (
        <>
          {stopped ? (
            <Notice tone="bad">{t("import.stopped")}</Notice>
          ) : (
            <Notice tone={result.dryRun ? "info" : "good"}>
              {t(result.dryRun ? "import.previewed" : "import.done")}
            </Notice>
          )}
          {props.showReport(result.report)}
        </>
      )}
    </Form>
  );
}
