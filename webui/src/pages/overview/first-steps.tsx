import { url } from "../../api/client";
import { useResource } from "../../api/resource";
import type { BrokerEvent, List, Stats, User } from "../../api/types";
import { t } from "../../i18n";
import { href } from "../../lib/router";
import { PublishCommand } from "../../parts/connect";
import { LinkButton } from "../../ui/button";
import { Card } from "../../ui/layout";

/** No device has come since the broker started, and the way in is a built-in user. */
export function isUnused({ authBackend, connections, clients }: Stats): boolean {
  return authBackend === "builtin" && connections?.accepted === 0 && clients?.offline === 0;
}

export function FirstSteps() {
  const user = useResource<List<User>>(url("users", { limit: 1 })).data?.items[0];
  // The broker's own figures begin anew at each start, but events are kept.
  const visits = useResource<List<BrokerEvent>>(url("events", { type: "connected", limit: 1 }));
  if (visits.data?.items.length !== 0) return null;
  return (
    <Card title={t("start.title")} description={t("start.text")}>
      <ol class="steps">
        <li class={user && "done"}>
          <h3>{t("start.user")}</h3>
          <p class="muted">
            {user ? t("start.user.done", { name: user.username }) : t("start.user.text")}
          </p>
          {!user && (
            <div class="row">
              <LinkButton
                needs="admin"
                variant="primary"
                icon="plus"
                href={href(["users"], { new: 1 })}
              >
                {t("start.user.action")}
              </LinkButton>
              <LinkButton
                needs="admin"
                variant="quiet"
                href={href(["settings", "transfer", "mosquitto"])}
              >
                {t("mosquitto.title")}
              </LinkButton>
            </div>
          )}
        </li>
        <li>
          <h3>{t("start.publish")}</h3>
          <p class="muted">{t("start.publish.text")}</p>
          <PublishCommand user={user} />
        </li>
        <li>
          <h3>{t("start.watch")}</h3>
          <p class="muted">
            {t("start.watch.text")} <a href={href(["topics", "watch"])}>{t("topics.watch")}</a>
          </p>
        </li>
      </ol>
    </Card>
  );
}
