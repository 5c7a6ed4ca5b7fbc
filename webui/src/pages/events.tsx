import { useState } from "preact/hooks";
import type { EventType } from "../api/types";
import { t } from "../i18n";
import { route, setParams, useParam } from "../lib/router";
import { useStore } from "../lib/store";
import { EVENT_TONES, EventList, PROBLEM_TYPES, useEvents } from "../parts/events";
import { Button } from "../ui/button";
import { Search } from "../ui/controls";
import { type Option, Select } from "../ui/fields";
import { Card, Empty, Page, Toolbar } from "../ui/layout";
import { Badge } from "../ui/status";
import { PagedList } from "../ui/table";

const FILTERS = ["q", "type", "clientId", "username", "reason", "address"];

function typeOptions(): Option<string>[] {
  const types = Object.keys(EVENT_TONES) as EventType[];
  return [
    ["", t("events.all")],
    [PROBLEM_TYPES, t("events.problems")],
    ...types.map((type) => [type, t(`event.${type}`)] as const),
  ];
}

export function Events() {
  const { query } = useStore(route);
  const filters = Object.fromEntries(FILTERS.map((name) => [name, query.get(name)]));
  const filtered = Object.values(filters).some(Boolean);
  const [q, setQ] = useParam("q");
  const [type, setType] = useParam("type");
  const [clientId, setClientId] = useParam("clientId");
  const [username, setUsername] = useParam("username");
  const [live, setLive] = useState(true);
  const list = useEvents(filters, live);
  const following = live && list.page === 0;

  return (
    <Page
      title={t("nav.events")}
      description={t("events.text")}
      status={
        <Badge tone={following ? "good" : "neutral"} dot>
          {t(following ? "state.live" : "state.paused")}
        </Badge>
      }
      actions={
        <Button icon={live ? "pause" : "play"} onClick={() => setLive(!live)}>
          {t(live ? "action.pause" : "action.resume")}
        </Button>
      }
    >
      <Card flush>
        <Toolbar>
          <Search label={t("events.search")} value={q} onChange={setQ} />
          <Search label={t("label.clientId")} value={clientId} onChange={setClientId} />
          <Search label={t("label.username")} value={username} onChange={setUsername} />
          <Select
            aria-label={t("events.type")}
            value={type}
            options={typeOptions()}
            onChange={setType}
          />
          {filtered && (
            <Button
              variant="quiet"
              onClick={() => setParams(Object.fromEntries(FILTERS.map((name) => [name, ""])))}
            >
              {t("action.clearFilters")}
            </Button>
          )}
        </Toolbar>
        <PagedList
          list={list}
          filtered={filtered}
          empty={<Empty icon="events" title={t("events.empty")} text={t("events.empty.text")} />}
        >
          {(events) => <EventList events={events} />}
        </PagedList>
      </Card>
    </Page>
  );
}
