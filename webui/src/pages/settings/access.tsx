import type { BrokerSettings } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { AclEditor } from "../../parts/acl-editor";
import { CheckField } from "../../ui/fields";
import { Card } from "../../ui/layout";
import { SettingsForm } from "./form";

function Rights({ broker }: { broker: Binding<BrokerSettings> }) {
  return (
    <>
      <Card title={t("access.shared")} description={t("access.shared.text")}>
        <AclEditor
          bind={broker.at("sharedAcl")}
          label={t("access.shared")}
          emptyText={t("access.shared.empty")}
        />
      </Card>
      <Card title={t("access.anonymous")} description={t("access.anonymous.text")}>
        <CheckField
          bind={broker.at("allowAnonymous")}
          label={t("access.allowAnonymous")}
          hint={t("access.allowAnonymous.hint")}
        />
        {(broker.value.allowAnonymous || broker.value.anonymousAcl.length > 0) && (
          <AclEditor
            bind={broker.at("anonymousAcl")}
            label={t("access.anonymous")}
            username=""
            nameless
            refusal={broker.value.allowAnonymous ? undefined : "anonymous_not_allowed"}
            emptyText={t("users.acl.empty")}
          />
        )}
      </Card>
    </>
  );
}

export function Access() {
  return <SettingsForm>{({ draft }) => <Rights broker={draft.at("broker")} />}</SettingsForm>;
}
