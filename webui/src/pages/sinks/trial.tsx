// What the broker makes of the draft and the sample: a preview while typing, and the Test button.

import { useEffect, useState } from "preact/hooks";
import { ApiError, request, url } from "../../api/client";
import type { SinkTrial, StoredSink } from "../../api/types";
import { t } from "../../i18n";
import { hasTarget, type SinkDraft, toSinkBody } from "../../lib/sink-draft";
import { Button } from "../../ui/button";
import { reveal } from "../../ui/editor";
import { Folded } from "../../ui/fields";
import { Badge, Notice } from "../../ui/status";
import { Table } from "../../ui/table";
import { type Sample, toMessage } from "./sample";

const TYPING_PAUSE_MS = 250;

export interface Subject {
  draft: SinkDraft;
  stored: StoredSink | undefined;
  sample: Sample;
}

export interface Preview {
  trial: SinkTrial | null;
  error: ApiError | null;
}

/** Only a saved sink goes by its name, which lets its masks stand for its secrets. */
const sinkOf = ({ draft, stored }: Subject): object => ({
  ...toSinkBody(draft, stored),
  name: stored?.name,
});

async function fetchPreview(subject: Subject, signal: AbortSignal): Promise<Preview> {
  const message = subject.sample.topic === "" ? undefined : toMessage(subject.sample);
  const ask = (sink: object) =>
    request<SinkTrial>("POST", url(["sinks", "preview"]), { sink, message }, { signal });
  let error: ApiError | null = null;
  // A fault in the target does not hide the rule's row.
  for (const withTarget of hasTarget(subject.draft) ? [true, false] : [false]) {
    try {
      return { trial: await ask(withTarget ? sinkOf(subject) : { sql: subject.draft.sql }), error };
    } catch (failure) {
      if (!(failure instanceof ApiError)) throw failure;
      error = failure;
    }
  }
  return { trial: null, error };
}

export function usePreview(subject: Subject, wanted: boolean): Preview {
  const [preview, setPreview] = useState<Preview>({ trial: null, error: null });
  useEffect(() => {
    if (!wanted) return undefined;
    const abort = new AbortController();
    const timer = setTimeout(async () => {
      const result = await fetchPreview(subject, abort.signal);
      if (!abort.signal.aborted) setPreview(result);
    }, TYPING_PAUSE_MS);
    return () => {
      clearTimeout(timer);
      abort.abort();
    };
  }, [subject.draft, subject.sample, wanted]);
  return preview;
}

function Verdict({ trial: { outcome, detail } }: { trial: SinkTrial }) {
  if (outcome === "valid" || outcome === "row" || outcome === "taken") return null;
  return (
    <Notice
      tone={outcome === "filtered" || outcome === "unmatched" ? "info" : "bad"}
      title={t(`sink.outcome.${outcome}`)}
    >
      {detail}
    </Notice>
  );
}

export function Result({ preview: { trial, error } }: { preview: Preview }) {
  if (!trial) return error && <p class="muted">{error.message}</p>;
  return (
    <section class="stack tight" aria-label={t("sink.result")}>
      {trial.row && (
        <Table
          rows={trial.row}
          rowKey={(column) => column.name}
          columns={[
            { label: t("sink.column"), kind: "main", cell: ({ name }) => <code>{name}</code> },
            { label: t("label.value"), cell: ({ value }) => <code>{value}</code> },
            { label: t("sink.type"), cell: ({ type }) => <Badge>{t(`sink.type.${type}`)}</Badge> },
          ]}
        />
      )}
      <Verdict trial={trial} />
    </section>
  );
}

/** What would leave for the target. */
export function Output({ trial }: { trial: SinkTrial | null }) {
  if (trial?.body === undefined) return null;
  return (
    <section class="stack tight" aria-label={t("sink.output")}>
      <h3>{t("sink.output")}</h3>
      <pre class="payload">{`${trial.address}\n\n${trial.body}`}</pre>
    </section>
  );
}

export function Test({ subject, createTable }: { subject: Subject; createTable?: string }) {
  const [busy, setBusy] = useState<"test" | "create" | null>(null);
  const [answer, setAnswer] = useState<(Preview & { draft: SinkDraft }) | null>(null);
  const { draft } = subject;
  const isTable = draft.kind === "postgres" || draft.kind === "mysql";
  const kind = isTable ? "table" : draft.kind === "http" ? "http" : "publish";

  const run = async (what: "test" | "create"): Promise<void> => {
    if (busy) return;
    setBusy(what);
    setAnswer(null);
    try {
      const trial = await request<SinkTrial>("POST", url(["sinks", "test"]), {
        sink: sinkOf(subject),
        message: toMessage(subject.sample),
        createTable: what === "create",
      });
      setAnswer({ trial, error: null, draft });
    } catch (failure) {
      if (!(failure instanceof ApiError)) throw failure;
      setAnswer({ trial: null, error: failure, draft });
    } finally {
      setBusy(null);
    }
  };

  // An answer is about the settings that it was asked for.
  const shown = answer?.draft === draft ? answer : null;
  return (
    <section class="stack tight" aria-label={t("auth.test")}>
      <p class="muted small">{t(`sink.test.${kind}`)}</p>
      <div class="row">
        <Button icon="play" busy={busy === "test"} onClick={() => run("test")}>
          {t("auth.test")}
        </Button>
        {isTable && createTable && (
          <Button icon="plus" busy={busy === "create"} onClick={() => run("create")}>
            {t("sink.createTable")}
          </Button>
        )}
      </div>
      {shown && (
        <div ref={reveal}>
          {shown.error && <Notice tone="bad">{shown.error.message}</Notice>}
          {shown.trial?.outcome === "taken" && (
            <Notice tone="good" title={t(`sink.taken.${kind}`)} />
          )}
          {shown.trial && <Verdict trial={shown.trial} />}
        </div>
      )}
      {isTable && createTable && (
        <Folded title={t("sink.createTable.sql")}>
          <pre class="payload">{createTable}</pre>
        </Folded>
      )}
    </section>
  );
}
