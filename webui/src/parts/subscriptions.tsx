import type { Subscription } from "../api/types";
import { t } from "../i18n";
import { Badge } from "../ui/status";
import type { Column } from "../ui/table";

export const subscriptionKey = ({
  clientId,
  filter,
}: Pick<Subscription, "clientId" | "filter">): string => `${clientId}\0${filter}`;

export function subscriptionColumns(): Column<Subscription>[] {
  return [
    {
      label: t("label.filter"),
      kind: "main",
      cell: ({ filter, noLocal, retainAsPublished }) => (
        <span class="row">
          <code>{filter}</code>
          {filter.startsWith("$share/") && <Badge tone="info">{t("subscriptions.shared")}</Badge>}
          {noLocal && <Badge>{t("label.noLocal")}</Badge>}
          {retainAsPublished && <Badge>{t("label.retainAsPublished")}</Badge>}
        </span>
      ),
    },
    { label: t("label.qos"), kind: "number", cell: ({ qos }) => qos },
  ];
}
