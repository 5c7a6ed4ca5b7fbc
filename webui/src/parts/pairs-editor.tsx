import type { NamedValue } from "../api/types";
import { t } from "../i18n";
import type { Binding } from "../lib/binding";
import { TextField } from "../ui/fields";
import { ListEditor } from "../ui/list-editor";

/** Names with values: headers, claims, user properties. */
export function PairsEditor(props: { bind: Binding<NamedValue[]>; label: string; hint?: string }) {
  return (
    <div class="stack tight">
      <div>
        <h3>{props.label}</h3>
        {props.hint && <p class="muted small">{props.hint}</p>}
      </div>
      <ListEditor
        bind={props.bind}
        label={props.label}
        blank={{ name: "", value: "" }}
        addLabel={t("action.add")}
      >
        {(pair) => (
          <>
            <TextField bind={pair.at("name")} label={t("label.name")} mono />
            <TextField bind={pair.at("value")} label={t("label.value")} mono verbatim />
          </>
        )}
      </ListEditor>
    </div>
  );
}
