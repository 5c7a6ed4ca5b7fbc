import { useId } from "preact/hooks";
import { url } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Group, List, NamedValue } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { PairsEditor } from "../../parts/pairs-editor";
import { TextField } from "../../ui/fields";
import { Card } from "../../ui/layout";
import { ListEditor } from "../../ui/list-editor";

/** A user's groups and attributes. Names are offered, but typed: there may be too many to list. */
export function MembershipCard(props: {
  groups: Binding<string[]>;
  attributes: Binding<NamedValue[]>;
}) {
  const known = useResource<List<Group>>(url("groups", { limit: 1000 })).data?.items;
  const id = useId();
  return (
    <Card title={t("nav.groups")} description={t("users.groups.text")}>
      <datalist id={id}>
        {known?.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <ListEditor
        bind={props.groups}
        label={t("nav.groups")}
        blank=""
        addLabel={t("users.groups.add")}
        ordered
      >
        {(item) => <TextField bind={item} label={t("groups.one")} suggestions={id} wide />}
      </ListEditor>
      <PairsEditor
        bind={props.attributes}
        label={t("attributes.title")}
        hint={t("attributes.text")}
      />
    </Card>
  );
}
