import { t } from "../i18n";
import type { Binding } from "../lib/binding";
import { TextField } from "../ui/fields";
import { Card } from "../ui/layout";
import { ListEditor } from "../ui/list-editor";

/** The client id patterns of a user or a group. */
export function ClientIdsCard({ bind }: { bind: Binding<string[]> }) {
  return (
    <Card title={t("clientIds.title")} description={t("clientIds.text")}>
      <ListEditor bind={bind} label={t("clientIds.title")} blank="" addLabel={t("clientIds.add")}>
        {(item) => (
          <TextField bind={item} label={t("clientIds.pattern")} placeholder="$u" mono wide />
        )}
      </ListEditor>
    </Card>
  );
}
