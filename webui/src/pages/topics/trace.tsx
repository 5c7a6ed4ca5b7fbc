import { useExplanation } from "../../api/explain";
import type { Explanation } from "../../api/types";
import { t } from "../../i18n";
import { withoutBlanks } from "../../lib/binding";
import { ClientLink, ClientState } from "../../parts/links";
import { subscriptionKey } from "../../parts/subscriptions";
import { BLANK_PROBE, TrialBox, Verdict } from "../../parts/trial";
import { QosField, TextField } from "../../ui/fields";
import { useForm } from "../../ui/form";
import { Card } from "../../ui/layout";
import { Badge, Notice } from "../../ui/status";
import { Table } from "../../ui/table";

function Receivers({ explanation: { receivers, receiverCount } }: { explanation: Explanation }) {
  return (
    <Card title={t("trace.receivers", { total: receiverCount })} flush>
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
            {
              label: t("trace.mayRead"),
              cell: ({ allowed }) => (
                <Badge tone={allowed ? "good" : "bad"}>
                  {t(allowed ? "trial.allowed" : "trial.denied")}
                </Badge>
              ),
            },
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
  // The broker takes an id that has no session for an anonymous client's.
  const verdict = (explanation: Explanation) =>
    probe.clientId !== "" && explanation.reason === "anonymous_not_allowed" ? (
      <Notice tone="warn">{t("trace.noSession")}</Notice>
    ) : (
      <Verdict explanation={explanation} />
    );
  return (
    <>
      <Card title={t("trace.title")} description={t("trace.text")}>
        <TrialBox bind={draft.at("probe")} trial={trial} extra={extra}>
          {verdict}
        </TrialBox>
      </Card>
      {trial.explanation?.allowed && probe.action === "publish" && (
        <Receivers explanation={trial.explanation} />
      )}
    </>
  );
}
