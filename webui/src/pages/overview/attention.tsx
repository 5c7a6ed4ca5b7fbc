import type { Attention } from "../../api/types";
import { t } from "../../i18n";
import { href } from "../../lib/router";
import { LinkButton } from "../../ui/button";
import { Notice } from "../../ui/status";

/** Where each trouble is looked into. */
const REMEDIES: Partial<Record<Attention["kind"], string>> = {
  store_failing: href(["events"], { type: "system" }),
  store_corrupt: href(["events"], { type: "system" }),
  provision_failed: href(["events"], { type: "system" }),
  messages_lost: href(["usage"]),
  queue_filling: href(["usage"]),
  total_filling: href(["usage"]),
  bridge_down: href(["settings", "bridges"]),
  bridge_loop: href(["settings", "bridges"]),
  sink_down: href(["sinks"]),
  sink_set_aside: href(["sinks"]),
  refused_logins: href(["events"], { type: "refused" }),
  default_password: href(["profile"]),
  mail_failing: href(["settings", "alerts"]),
};

export function AttentionList({ items }: { items: Attention[] }) {
  return (
    <>
      {items.map(({ kind, severity, subject, message }) => {
        // Every page tells that the broker is down.
        if (kind === "broker_down") return null;
        const remedy = REMEDIES[kind];
        return (
          <Notice
            key={`${kind} ${subject}`}
            tone={severity === "error" ? "bad" : "warn"}
            title={t(`attention.${kind}`)}
            action={remedy && <LinkButton href={remedy}>{t("attention.look")}</LinkButton>}
          >
            <span class="small">{message}</span>
          </Notice>
        );
      })}
    </>
  );
}
