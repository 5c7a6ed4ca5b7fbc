import { useExplanation } from "../../api/explain";
import type { Explanation } from "../../api/types";
import { t } from "../../i18n";
import { withoutBlanks } from "../../lib/binding";
import { ClientLink, ClientState } from "../../parts/links";
import { subscriptionKey } from "../../parts/subscriptions";
import { BLANK_PROBE, TrialBox, Verdict } from "../../parts/trial";
import { TextField } from "../../ui/fields";
import { useForm } from "../../ui/form";
import { Card } from "../../ui/layout";
import { Badge } from "../../ui/status";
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
  const { draft } = useForm({ probe: BLANK_PROBE, username: "" });
  const { probe, username } = draft.value;
  const trial = useExplanation({ ...probe, ...withoutBlanks({ username }) });
  const user = (
    <TextField
      bind={draft.at("username")}
      label={t("label.username")}
      placeholder={t("label.optional")}
    />
  );
  return (
    <>
      <Card title={t("trace.title")} description={t("trace.text")}>
        <TrialBox bind={draft.at("probe")} trial={trial} extra={user}>
          {(explanation) => <Verdict explanation={explanation} />}
        </TrialBox>
      </Card>
      {trial.explanation && probe.action === "publish" && (
        <Receivers explanation={trial.explanation} />
      )}
    </>
  );
}
