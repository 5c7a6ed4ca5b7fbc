// The navigation around every page, and the table that says which page an address is.

import type { FunctionComponent } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { url } from "../api/client";
import { useInCluster } from "../api/cluster";
import { useProvisionSource } from "../api/provision";
import { brokerUp, LIVE_MS, serverAnswers, stats, useResource } from "../api/resource";
import type { Stats } from "../api/types";
import { type Key, t } from "../i18n";
import { href, route } from "../lib/router";
import { useStore } from "../lib/store";
import { Bans } from "../pages/bans";
import { Clients } from "../pages/clients";
import { Cluster } from "../pages/cluster";
import { Events } from "../pages/events";
import { Groups } from "../pages/groups";
import { Overview } from "../pages/overview";
import { Profile } from "../pages/profile";
import { Rules } from "../pages/rules";
import { Settings } from "../pages/settings";
import { Sinks } from "../pages/sinks";
import { Subscriptions } from "../pages/subscriptions";
import { Topics } from "../pages/topics";
import { Usage } from "../pages/usage";
import { Users } from "../pages/users";
import { Button, IconButton } from "../ui/button";
import { Icon, type IconName } from "../ui/icon";
import { NotFound } from "../ui/sections";
import { Badge, Notice, type Tone } from "../ui/status";
import { toastFailure } from "../ui/toast";
import { Brand } from "./brand";

interface Destination {
  readonly path: string;
  readonly label: Key;
  readonly icon: IconName;
  readonly view: FunctionComponent;
}

const WATCHING: readonly Destination[] = [
  { path: "", label: "nav.overview", icon: "overview", view: Overview },
  { path: "clients", label: "nav.clients", icon: "clients", view: Clients },
  { path: "topics", label: "nav.topics", icon: "topics", view: Topics },
  { path: "subscriptions", label: "nav.subscriptions", icon: "subscriptions", view: Subscriptions },
  { path: "usage", label: "nav.usage", icon: "gauge", view: Usage },
  { path: "events", label: "nav.events", icon: "events", view: Events },
];
const MANAGING: readonly Destination[] = [
  { path: "users", label: "nav.users", icon: "users", view: Users },
  { path: "groups", label: "nav.groups", icon: "groups", view: Groups },
  { path: "bans", label: "nav.bans", icon: "ban", view: Bans },
  { path: "rules", label: "nav.rules", icon: "rules", view: Rules },
  { path: "sinks", label: "nav.sinks", icon: "database", view: Sinks },
  { path: "settings", label: "nav.settings", icon: "settings", view: Settings },
];
const PROFILE: Destination = {
  path: "profile",
  label: "nav.profile",
  icon: "profile",
  view: Profile,
};
const CLUSTER: Destination = {
  path: "cluster",
  label: "nav.cluster",
  icon: "cluster",
  view: Cluster,
};

type Health = "unknown" | "up" | "apart" | "down" | "unreachable";
const HEALTH_TONES: Record<Health, Tone> = {
  unknown: "neutral",
  up: "good",
  apart: "bad",
  down: "bad",
  unreachable: "bad",
};

/** Keeps the shared statistics fresh, and tells from them how the product is. */
function useHealth(): Health {
  const { data, error } = useResource<Stats>(url("stats"), { everyMs: LIVE_MS });
  useLayoutEffect(() => {
    stats.set(data);
    brokerUp.set(data?.broker.up ?? true);
  }, [data]);
  const unreachable = error?.code === "unreachable";
  useLayoutEffect(() => serverAnswers.set(!unreachable), [unreachable]);
  if (unreachable) return "unreachable";
  if (error || !data) return "unknown";
  if (data.cluster?.obstacle) return "apart";
  return data.broker.up ? "up" : "down";
}

function Links({ to, current }: { to: readonly Destination[]; current: string }) {
  return (
    <ul>
      {to.map(({ path, label, icon }) => (
        <li key={path}>
          <a href={href([path])} aria-current={path === current ? "page" : undefined}>
            <Icon name={icon} />
            {t(label)}
          </a>
        </li>
      ))}
    </ul>
  );
}

export function Frame({ onLogOut }: { onLogOut: () => Promise<void> }) {
  const { segments } = useStore(route);
  const [current = ""] = segments;
  const place = href(segments);
  const health = useHealth();
  useProvisionSource();
  const [menuOpen, setMenuOpen] = useState(false);
  const main = useRef<HTMLElement>(null);
  const inCluster = useInCluster();
  const watching = inCluster ? [...WATCHING, CLUSTER] : WATCHING;
  const known = [...watching, ...MANAGING, PROFILE].find(({ path }) => path === current);
  // Until the statistics have come, it is not known whether there is a cluster.
  const View = known?.view ?? (current === CLUSTER.path && health === "unknown" ? null : NotFound);

  // Before the paint: any later, it could take the focus from a field that is being typed in.
  useLayoutEffect(() => {
    setMenuOpen(false);
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [place]);

  return (
    <div class="frame">
      <header class={menuOpen ? "sidebar open" : "sidebar"}>
        <div class="sidebar-head">
          <Brand />
          <IconButton
            icon={menuOpen ? "close" : "menu"}
            label={t("nav.menu")}
            aria-expanded={menuOpen}
            onClick={() => setMenuOpen(!menuOpen)}
          />
        </div>
        <nav aria-label={t("nav.menu")}>
          <Links to={watching} current={current} />
          <Links to={MANAGING} current={current} />
          <div class="sidebar-foot">
            <Links to={[PROFILE]} current={current} />
            <Button variant="quiet" icon="logout" onClick={() => onLogOut().catch(toastFailure)}>
              {t("nav.logOut")}
            </Button>
            <Badge tone={HEALTH_TONES[health]} dot>
              {t(`health.${health}`)}
            </Badge>
          </div>
        </nav>
      </header>
      <main ref={main} class="stack" tabIndex={-1}>
        {(health === "down" || health === "apart" || health === "unreachable") && (
          <Notice tone="bad" title={t(`health.${health}`)}>
            {t(`health.${inCluster && health === "down" ? "apart" : health}.text`)}
          </Notice>
        )}
        {View && <View key={place} />}
      </main>
    </div>
  );
}
