import { useExplanation } from "../../api/explain";
import type { Explanation, Receiver } from "../../api/types";
import { reasonText, t } from "../../i18n";
import { withoutBlanks } from "../../lib/binding";
import { ClientLink, ClientState } from "../../parts/links";
import { subscriptionKey } from "../../parts/subscriptions";
import { BLANK_PROBE, TrialBox, Verdict } from "../../parts/trial";
import { QosField, TextField } from "../../ui/fields";
import { useForm } from "../../ui/form";
import { Card } from "../../ui/layout";
import { Badge } from "../../ui/status";
import { Table } from "../../ui/table";

const TONES = { sent: "good", queued: "info", dropped: "bad", withheld: "bad" } as const;

function Outcome({ receiver: { outcome, reason, filter } }: { receiver: Receiver }) {
  const shared = filter.startsWith("$share/") && t("trace.shared");
  return (
    <>
      <Badge tone={TONES[outcome]}>{t(`trace.outcome.${outcome}`)}</Badge>
      <p class="muted small">{reason ? reasonText(reason) : shared}</p>
    </>
  );
}

function Receivers({ explanation }: { explanation: Explanation }) {
  const { receivers, receiverCount, allowed } = explanation;
  return (
    <Card
      title={t("trace.receivers", { total: receiverCount })}
      description={allowed || receiverCount === 0 ? undefined : t("trace.ifAllowed")}
      flush
    >
      {receivers.length === 0 ? (
        <p class="placeholder">{t("trace.nobody")}</p>
      ) : (
        <Table
          rows={receivers}
          rowKey={subscriptionKey}
          columns={[
            {
              label: t("label.client"),
              kind: "main",
              cell: ({ clientId }) => <ClientLink id={clientId} />,
            },
            { label: t("label.filter"), cell: ({ filter }) => <code>{filter}</code> },
            { label: t("label.state"), cell: (receiver) => <ClientState client={receiver} /> },
            { label: t("trace.outcome"), cell: (receiver) => <Outcome receiver={receiver} /> },
            { label: t("label.qos"), kind: "number", cell: ({ qos }) => qos },
          ]}
        />
      )}
    </Card>
  );
}

export function Trace() {
  const { draft } = useForm({ probe: BLANK_PROBE, username: "", qos: 0 });
  const { probe, username, qos } = draft.value;
  const trial = useExplanation({ ...probe, qos, ...withoutBlanks({ username }) });
  const extra = (
    <>
      <QosField bind={draft.at("qos")} />
      <TextField
        bind={draft.at("username")}
        label={t("label.username")}
        placeholder={t("label.optional")}
      />
    </>
  );
  return (
    <>
      <Card title={t("trace.title")} description={t("trace.text")}>
        <TrialBox bind={draft.at("probe")} trial={trial} extra={extra}>
          {(explanation) => <Verdict explanation={explanation} />}
        </TrialBox>
      </Card>
      {trial.explanation && probe.action === "publish" && (
        <Receivers explanation={trial.explanation} />
      )}
    </>
  );
}
