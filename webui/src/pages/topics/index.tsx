import { t } from "../../i18n";
import { type Section, SectionedPage } from "../../ui/sections";
import { Retained } from "./retained";
import { Trace } from "./trace";
import { Tree } from "./tree";
import { Watch } from "./watch";

const SECTIONS: readonly Section[] = [
  { path: "", label: "topics.tree", view: Tree },
  { path: "retained", label: "topics.retained", view: Retained },
  { path: "watch", label: "topics.watch", view: Watch },
  { path: "trace", label: "topics.trace", view: Trace },
];

export function Topics() {
  return <SectionedPage title={t("nav.topics")} sections={SECTIONS} />;
}
