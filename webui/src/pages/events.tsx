import { useState } from "preact/hooks";
import type { EventType } from "../api/types";
import { reasonText, reasonTexts, t } from "../i18n";
import { route, setParams, useParam } from "../lib/router";
import { useStore } from "../lib/store";
import { EVENT_TONES, EventList, PROBLEM_TYPES, useEvents } from "../parts/events";
import { Button } from "../ui/button";
import { FilterChip, Search } from "../ui/controls";
import { type Option, Select } from "../ui/fields";
import { Card, Empty, Page, Toolbar } from "../ui/layout";
import { Badge } from "../ui/status";
import { PagedList } from "../ui/table";

const FILTERS = ["q", "type", "clientId", "username", "reason", "address"];
const TYPES = Object.keys(EVENT_TONES) as EventType[];

/** The address may name any set of types, which then becomes a choice too. */
function typeOptions(chosen: string): Option<string>[] {
  const options: Option<string>[] = [
    ["", t("events.all")],
    [PROBLEM_TYPES, t("events.problems")],
    ...TYPES.map((type) => [type, t(`event.${type}`)] as const),
  ];
  const labels = new Map(options);
  if (labels.has(chosen)) return options;
  return [
    ...options,
    [
      chosen,
      chosen
        .split(",")
        .map((type) => labels.get(type) ?? type)
        .join(", "),
    ],
  ];
}

/** The server searches what it stores, which is not the sentences: those are searched here. */
function reasonsSaying(q: string): string {
  const words = q.toLowerCase().split(/\s+/);
  const sentences = [
    ...Object.entries(reasonTexts()),
    ...TYPES.map((type) => [type, t(`event.${type}.text`)] as const),
  ];
  return sentences
    .filter(([, sentence]) => words.every((word) => sentence.toLowerCase().includes(word)))
    .map(([reason]) => reason)
    .join(",");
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
  const list = useEvents({ ...filters, qReasons: q && reasonsSaying(q) }, live);
  const state = list.connected ? "live" : live && list.page === 0 ? "connecting" : "paused";

  return (
    <Page
      title={t("nav.events")}
      description={t("events.text")}
      status={
        <Badge tone={list.connected ? "good" : "neutral"} dot>
          {t(`state.${state}`)}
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
            options={typeOptions(type)}
            onChange={setType}
          />
          {filters.reason && (
            <FilterChip
              label={reasonText(filters.reason)}
              onRemove={() => setParams({ reason: "" })}
            />
          )}
          {filters.address && (
            <FilterChip
              label={`${t("label.address")}: ${filters.address}`}
              onRemove={() => setParams({ address: "" })}
            />
          )}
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
