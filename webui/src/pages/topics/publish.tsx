import { useState } from "preact/hooks";
import { invalid, request, url } from "../../api/client";
import type { NamedValue, Published } from "../../api/types";
import { reasonText, t } from "../../i18n";
import { withoutBlanks } from "../../lib/binding";
import { formatDuration } from "../../lib/format";
import { hexToBase64 } from "../../lib/payload";
import { useParam } from "../../lib/router";
import { PairsEditor } from "../../parts/pairs-editor";
import { Button } from "../../ui/button";
import {
  CheckField,
  Fields,
  Folded,
  NumberField,
  QosField,
  SelectField,
  TextField,
} from "../../ui/fields";
import { Form, useForm } from "../../ui/form";
import { Card } from "../../ui/layout";

const ENCODINGS = ["text", "hex", "base64"] as const;

const BLANK = {
  topic: "",
  payload: "",
  encoding: "text" as (typeof ENCODINGS)[number],
  qos: 0,
  retain: false,
  properties: {
    contentType: "",
    responseTopic: "",
    messageExpiryInterval: 0,
    userProperties: [] as NamedValue[],
  },
};

function toRequest(draft: typeof BLANK): object {
  const { messageExpiryInterval, ...others } = draft.properties;
  const properties = {
    ...withoutBlanks(others),
    messageExpiryInterval: messageExpiryInterval || undefined,
  };
  if (draft.encoding !== "hex") return { ...draft, properties };
  const payload = hexToBase64(draft.payload);
  if (payload === null) throw invalid("payload", t("publish.badHex"));
  return { ...draft, properties, payload, encoding: "base64" };
}

function report({ sent, queued, drops, delaySeconds }: Published): string {
  if (delaySeconds > 0) return t("publish.delayed", { time: formatDuration(delaySeconds) });
  const sentences = [
    sent > 0 && t("publish.sent", { count: sent }),
    queued > 0 && t("publish.queued", { count: queued }),
    ...Object.entries(drops).map(([reason, count]) =>
      t("publish.dropped", { count, reason: reasonText(reason) }),
    ),
  ];
  return sentences.filter(Boolean).join(" ") || t("publish.unheard");
}

export function PublishCard() {
  const [topic] = useParam("topic");
  const form = useForm({ ...BLANK, topic });
  const [outcome, setOutcome] = useState<{ of: typeof BLANK; text: string } | null>(null);
  const { draft } = form;
  const properties = draft.at("properties");

  const publish = async (value: typeof BLANK): Promise<void> => {
    setOutcome(null);
    const published = await request<Published>("POST", url("publish"), toRequest(value));
    setOutcome({ of: value, text: report(published) });
  };

  const footer = (
    <div class="row">
      <Button type="submit" variant="primary" icon="send" busy={form.busy}>
        {t("action.publish")}
      </Button>
      <span class="muted small" role="status">
        {outcome?.of === draft.value && outcome.text}
      </span>
    </div>
  );
  return (
    <div class="sticky">
      <Card title={t("publish.title")}>
        <Form form={form} onSubmit={publish} footer={footer}>
          <TextField
            bind={draft.at("topic")}
            label={t("label.topic")}
            placeholder="home/kitchen/light"
            mono
          />
          <TextField bind={draft.at("payload")} label={t("label.payload")} rows={4} mono />
          <Fields>
            <SelectField
              bind={draft.at("encoding")}
              label={t("publish.encoding")}
              options={ENCODINGS.map((name) => [name, t(`payload.${name}`)])}
            />
            <QosField bind={draft.at("qos")} />
          </Fields>
          <CheckField
            bind={draft.at("retain")}
            label={t("publish.retain")}
            hint={t("publish.retain.hint")}
          />
          <Folded title={t("publish.properties")}>
            <TextField bind={properties.at("contentType")} label={t("message.contentType")} />
            <TextField
              bind={properties.at("responseTopic")}
              label={t("message.responseTopic")}
              mono
            />
            <NumberField
              bind={properties.at("messageExpiryInterval")}
              label={t("publish.expiry")}
              hint={t("publish.expiry.hint")}
              suffix={t("unit.seconds")}
            />
            <PairsEditor
              bind={properties.at("userProperties")}
              label={t("message.userProperties")}
            />
          </Folded>
        </Form>
      </Card>
    </div>
  );
}
