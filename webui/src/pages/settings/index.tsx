import { t } from "../../i18n";
import { type Section, SectionedPage } from "../../ui/sections";
import { Access } from "./access";
import { Admins } from "./admins";
import { Alerts } from "./alerts";
import { Authentication } from "./auth";
import { Bridges } from "./bridges";
import { Broker } from "./broker";
import { Tokens } from "./tokens";
import { Transfer } from "./transfer";

const SECTIONS: readonly Section[] = [
  { path: "", label: "settings.broker", view: Broker },
  { path: "access", label: "settings.access", view: Access },
  { path: "auth", label: "settings.auth", view: Authentication },
  { path: "bridges", label: "settings.bridges", view: Bridges },
  { path: "admins", label: "admins.title", view: Admins, needs: "admin" },
  { path: "api", label: "label.api", view: Tokens },
  { path: "alerts", label: "settings.alerts", view: Alerts },
  { path: "transfer", label: "settings.transfer", view: Transfer, needs: "admin" },
];

export function Settings() {
  return <SectionedPage title={t("nav.settings")} sections={SECTIONS} />;
}
