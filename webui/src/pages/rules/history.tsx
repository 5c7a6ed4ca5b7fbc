// Which topics the history keeps, and for how long.

import { stats } from "../../api/resource";
import type { HistoryRule } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { formatBytes, formatDateTime, formatDuration } from "../../lib/format";
import { useStore } from "../../lib/store";
import { FilterField, SelectField } from "../../ui/fields";
import { ListEditor } from "../../ui/list-editor";
import { RuleSet } from "./lists";

const DAY_S = 86_400;
const BLANK: HistoryRule = { filter: "", keepSeconds: 7 * DAY_S };
const USUAL_S = [1 / 24, 1 / 4, 1, 3, 7, 14, 30, 90, 180, 365, 730, 1825].map((days) =>
  Math.round(days * DAY_S),
);

function KeepField({ bind }: { bind: Binding<number> }) {
  const times = [...new Set([...USUAL_S, bind.value])].sort((a, b) => a - b);
  const options = times.map((seconds) => [seconds, formatDuration(seconds)] as const);
  return <SelectField bind={bind} label={t("history.keepFor")} options={options} />;
}

export function HistoryRules() {
  const held = useStore(stats)?.history;
  return (
    <RuleSet<HistoryRule> name="history">
      {(rules) => (
        <>
          <ListEditor bind={rules} label={t("rules.history")} blank={BLANK}>
            {(rule) => (
              <>
                <FilterField bind={rule.at("filter")} example="sensors/#" />
                <KeepField bind={rule.at("keepSeconds")} />
              </>
            )}
          </ListEditor>
          {held?.oldest && (
            <p class="muted small">
              {t("history.usage", {
                size: formatBytes(held.bytes),
                time: formatDateTime(held.oldest),
              })}
            </p>
          )}
        </>
      )}
    </RuleSet>
  );
}
