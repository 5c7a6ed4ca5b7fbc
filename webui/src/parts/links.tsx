import { t } from "../i18n";
import { NO_VALUE } from "../lib/format";
import { href } from "../lib/router";
import { Badge } from "../ui/status";

export function ClientLink({ id }: { id: string }) {
  return (
    <a class="name" href={href(["clients", id])}>
      {id}
    </a>
  );
}

export function ClientState({ client }: { client: { connected: boolean } }) {
  return (
    <Badge tone={client.connected ? "good" : "neutral"} dot>
      {t(client.connected ? "clients.connected" : "clients.offline")}
    </Badge>
  );
}

/** Who published a message; without a client id it came through the API. */
export function Publisher({ id }: { id: string }) {
  return id ? <ClientLink id={id} /> : <span class="muted">{t("label.api")}</span>;
}

export function Name({ text }: { text: string }) {
  return text ? <bdi class="name">{text}</bdi> : <span class="muted">{NO_VALUE}</span>;
}
