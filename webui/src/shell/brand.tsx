import { t } from "../i18n";
import { Icon } from "../ui/icon";

export function Brand() {
  return (
    <span class="brand">
      <span class="brand-mark">
        <Icon name="route" />
      </span>
      {t("product")}
    </span>
  );
}
