import { t } from "../../i18n";
import { type Section, SectionedPage } from "../../ui/sections";
import { DelayedMessages } from "./delayed";
import { HistoryRules } from "./history";
import { AutoSubscribe, Limits, Rewrite } from "./lists";

const SECTIONS: readonly Section[] = [
  { path: "", label: "rules.rewrite", view: Rewrite },
  { path: "autosubscribe", label: "rules.autosubscribe", view: AutoSubscribe },
  { path: "limits", label: "rules.limits", view: Limits },
  { path: "history", label: "rules.history", view: HistoryRules },
  { path: "delayed", label: "rules.delayed", view: DelayedMessages },
];

export function Rules() {
  return <SectionedPage title={t("nav.rules")} sections={SECTIONS} />;
}
