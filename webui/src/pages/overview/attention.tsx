import type { Attention } from "../../api/types";
import { SET_BY_USER, type Total } from "../../api/usage";
import { reasonText, t } from "../../i18n";
import { formatBytes, formatDateTime, formatPercent } from "../../lib/format";
import { href } from "../../lib/router";
import { LinkButton } from "../../ui/button";
import { Notice } from "../../ui/status";

/** More of one kind would push the figures off the screen. */
const MOST_OF_A_KIND = 3;

/** Where each trouble is looked into. */
const REMEDIES: Partial<Record<Attention["kind"], string>> = {
  store_failing: href(["events"], { type: "system" }),
  store_corrupt: href(["events"], { type: "system" }),
  provision_failed: href(["events"], { type: "system" }),
  node_unavailable: href(["cluster"]),
  node_missing: href(["cluster"]),
  node_lagging: href(["cluster"]),
  nats_degraded: href(["cluster"]),
  nats_unsynced: href(["cluster"]),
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

/** In the page's language and time zone. An error that the server passes on stays as it is. */
function sentence({ kind, subject, message, values }: Attention): string {
  if (kind === "default_password") return "";
  if (!values) return message;
  const { count, reason } = values;
  const name = values.name ?? subject;
  const time = values.time ? formatDateTime(values.time) : "";
  const percent = formatPercent(values.percent);
  switch (kind) {
    case "messages_lost":
      return t("attention.lost", { name, count, time, why: reasonText(reason ?? "") });
    case "queue_filling":
      if (reason === "total_queue_full") return t("attention.queues", { name, count, percent });
      return t(values.others ? "attention.fullest" : "attention.queue", { name, count, percent });
    case "total_filling": {
      const total = subject as Total["name"];
      const limit = SET_BY_USER.includes(total) ? "attention.total" : "attention.share";
      return t(limit, { name: t(`usage.${total}`), percent });
    }
    case "node_missing":
      return t("attention.missing", { name, time });
    case "node_lagging":
      return t("attention.lagging", { name, total: count });
    case "nats_degraded":
      return t("attention.replicas", { total: count });
    case "nats_unsynced":
      return t("attention.sync");
    case "sink_set_aside":
      return t("attention.aside", { name, count });
    case "certificate_expiry":
      return t(count < 0 ? "attention.expired" : "attention.expires", { time });
    case "refused_logins":
      return t("attention.refused", { count });
    case "disk_low":
      return t("attention.disk", { size: formatBytes(count) });
    default:
      return message;
  }
}

/** `linked` is off on the page that the links would lead to. */
export function AttentionList({ items, linked = true }: { items: Attention[]; linked?: boolean }) {
  return (
    <>
      {items.map((item) => {
        const { kind, severity, subject } = item;
        const alike = items.filter((other) => other.kind === kind);
        const position = alike.indexOf(item) + 1;
        // Every page tells that the broker is down.
        if (kind === "broker_down" || position > MOST_OF_A_KIND) return null;
        const unshown = position === MOST_OF_A_KIND ? alike.length - position : 0;
        const remedy = linked && REMEDIES[kind];
        const text = sentence(item);
        return (
          <Notice
            key={`${kind} ${subject}`}
            tone={severity === "error" ? "bad" : "warn"}
            title={t(`attention.${kind}`)}
            action={remedy && <LinkButton href={remedy}>{t("attention.look")}</LinkButton>}
          >
            {text && (
              <span class="small">
                {text} {unshown > 0 && t("attention.more", { total: unshown })}
              </span>
            )}
          </Notice>
        );
      })}
    </>
  );
}
