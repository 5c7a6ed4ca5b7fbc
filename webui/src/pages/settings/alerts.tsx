import { request, url } from "../../api/client";
import type { Settings } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { TrustFields } from "../../parts/trust";
import { Button } from "../../ui/button";
import type { Editor } from "../../ui/editor";
import {
  CheckField,
  Fields,
  Folded,
  NumberField,
  SelectField,
  TextField,
  WordsField,
} from "../../ui/fields";
import { Card } from "../../ui/layout";
import { toast } from "../../ui/toast";
import { SettingsForm } from "./form";

const SECURITIES = ["starttls", "tls", "none"] as const;
const OCCASIONS = [
  "brokerDown",
  "storeFailing",
  "messagesLost",
  "filling",
  "bridgeDown",
  "sinkDown",
  "certificateExpiry",
  "refusedLogins",
  "provisionFailed",
  "cluster",
] as const;

/** Tries the settings as they stand in the form, saved or not. */
async function sendTest({ smtp, alerts }: Settings): Promise<void> {
  const { to } = await request<{ to: string[] }>("POST", url("settings/smtp/test"), {
    smtp,
    alerts,
  });
  toast(t("smtp.sent", { to: to.join(", ") }));
}

function Server({ editor }: { editor: Editor<Settings> }) {
  const smtp = editor.draft.at("smtp");
  return (
    <Card title={t("smtp.title")} description={t("smtp.text")} beside>
      <Fields>
        <TextField
          bind={smtp.at("host")}
          label={t("smtp.host")}
          placeholder="smtp.example.com"
          wide
        />
        <SelectField
          bind={smtp.at("security")}
          label={t("smtp.security")}
          options={SECURITIES.map((name) => [name, t(`smtp.${name}`)])}
        />
        <NumberField bind={smtp.at("port")} label={t("smtp.port")} />
        <TextField bind={smtp.at("username")} label={t("label.username")} />
        <TextField bind={smtp.at("password")} label={t("label.password")} type="password" />
        <TextField bind={smtp.at("from")} label={t("smtp.from")} placeholder="broker@example.com" />
        <WordsField
          bind={editor.draft.at("alerts").at("to")}
          label={t("smtp.to")}
          hint={t("smtp.to.hint")}
          placeholder="ops@example.com"
        />
      </Fields>
      <Folded title={t("certificate.title")}>
        <TrustFields ca={smtp.at("ca")} insecure={smtp.at("insecure")} />
      </Folded>
      <div class="row">
        <Button icon="mail" busy={editor.busy} onClick={() => editor.run(sendTest)}>
          {t("smtp.test")}
        </Button>
      </div>
    </Card>
  );
}

function Occasions({ alerts }: { alerts: Binding<Settings["alerts"]> }) {
  return (
    <Card title={t("alerts.title")} description={t("alerts.text")} beside>
      <div class="stack tight">
        {OCCASIONS.map((name) => (
          <CheckField key={name} bind={alerts.at(name)} label={t(`alerts.${name}`)} />
        ))}
      </div>
      <Fields>
        <NumberField bind={alerts.at("certificateDays")} label={t("alerts.certificateDays")} />
        <NumberField bind={alerts.at("refusedPerMinute")} label={t("alerts.refusedPerMinute")} />
        <NumberField
          bind={alerts.at("delaySeconds")}
          label={t("alerts.delaySeconds")}
          suffix={t("unit.seconds")}
        />
      </Fields>
    </Card>
  );
}

export function Alerts() {
  return (
    <SettingsForm>
      {(editor) => (
        <>
          <Server editor={editor} />
          <Occasions alerts={editor.draft.at("alerts")} />
        </>
      )}
    </SettingsForm>
  );
}
