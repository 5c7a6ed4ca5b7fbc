import type { User } from "../../api/types";
import { t } from "../../i18n";
import { ClientState } from "../../parts/links";
import { Ago } from "../../ui/status";

export function LastSeen({ user: { online, lastSeen } }: { user: User }) {
  if (online) return <ClientState client={{ connected: true }} />;
  return lastSeen ? <Ago time={lastSeen} /> : <span class="muted">{t("presence.unseen")}</span>;
}
