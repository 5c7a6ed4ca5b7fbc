import type { BrokerSettings, Question } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { AclEditor } from "../../parts/acl-editor";
import { CheckField, Fields, NumberField, SelectField, WordsField } from "../../ui/fields";
import { Card } from "../../ui/layout";
import { SettingsForm } from "./form";

function Rights({ broker }: { broker: Binding<BrokerSettings> }) {
  const { sharedAcl, anonymousAcl, allowAnonymous, anonymousFrom, unknownUsers } = broker.value;
  const unsaved = { sharedAcl, anonymousAcl, allowAnonymous, anonymousFrom, unknownUsers };
  // With nobody named and anonymous clients shut out, the shared rules are tried by themselves.
  const anyone = ({
    username,
    clientId,
  }: {
    username: string;
    clientId: string;
  }): Partial<Question> => {
    if (username) return { broker: unsaved, username };
    return clientId || allowAnonymous
      ? { broker: unsaved }
      : { broker: unsaved, username, acl: [] };
  };
  return (
    <>
      <Card title={t("access.shared")} description={t("access.shared.text")}>
        <AclEditor
          bind={broker.at("sharedAcl")}
          label={t("access.shared")}
          list="sharedAcl"
          about={anyone}
          emptyText={t("access.shared.empty")}
        />
      </Card>
      <Card title={t("access.anonymous")} description={t("access.anonymous.text")}>
        <CheckField
          bind={broker.at("allowAnonymous")}
          label={t("access.allowAnonymous")}
          hint={t("access.allowAnonymous.hint")}
        />
        {broker.value.allowAnonymous && (
          <Fields>
            <WordsField
              bind={broker.at("anonymousFrom")}
              label={t("access.anonymousFrom")}
              hint={t("access.anonymousFrom.hint")}
              placeholder="127.0.0.1, 10.0.0.0/8"
            />
            <SelectField
              bind={broker.at("unknownUsers")}
              label={t("access.unknownUsers")}
              hint={t("access.unknownUsers.hint")}
              options={[
                ["refuse", t("access.unknownUsers.refuse")],
                ["anonymous", t("access.unknownUsers.anonymous")],
              ]}
            />
          </Fields>
        )}
        {(broker.value.allowAnonymous || broker.value.anonymousAcl.length > 0) && (
          <AclEditor
            bind={broker.at("anonymousAcl")}
            label={t("access.anonymous")}
            list="anonymousAcl"
            about={() => ({ broker: unsaved, username: "" })}
            emptyText={t("access.anonymous.empty")}
          />
        )}
      </Card>
      <Card title={t("access.passwords")} description={t("access.passwords.text")}>
        <Fields>
          <NumberField
            bind={broker.at("minPasswordLength")}
            label={t("access.minPasswordLength")}
          />
        </Fields>
      </Card>
    </>
  );
}

export function Access() {
  return <SettingsForm>{({ draft }) => <Rights broker={draft.at("broker")} />}</SettingsForm>;
}
