import { url } from "../api/client";
import { type Paged, usePaged } from "../api/paging";
import { useAttended } from "../api/resource";
import { useStream } from "../api/stream";
import type { BrokerEvent, EventType } from "../api/types";
import { reasonText, t } from "../i18n";
import { formatCount, formatDateTime, formatMoment, isToday } from "../lib/format";
import { href } from "../lib/router";
import type { Query } from "../lib/url";
import { Badge, type Tone } from "../ui/status";
import { ClientLink } from "./links";

const REFRESH_MS = 700;

export const PROBLEM_TYPES = "refused,denied,dropped,throttled";

export const EVENT_TONES: Record<EventType, Tone> = {
  connected: "good",
  disconnected: "neutral",
  refused: "bad",
  denied: "bad",
  dropped: "warn",
  throttled: "warn",
  bridge: "info",
  sink: "info",
  admin: "info",
  system: "info",
};

/**
 * Events, newest first. The stream only says when to read the first page again, so a storm of
 * events costs one page at a time, and nothing is missed across a gap in the stream.
 */
export function useEvents(
  filters: Query,
  live = true,
): Paged<BrokerEvent> & { connected: boolean } {
  const list = usePaged<BrokerEvent>("events", filters);
  const following = useAttended() && live && list.page === 0;
  const ignore = (): void => {};
  const connected = useStream(following ? url("events/stream", filters) : null, {
    events: { message: ignore, count: ignore },
    settle: list.reload,
    settleMs: REFRESH_MS,
  });
  return { ...list, connected };
}

/** A token's time is put into the page's zone. Any other detail may be a user's text, and stays. */
export function detailText(reason: string, detail = ""): string {
  const time = Date.parse(detail.replace(/^(since|until) /, ""));
  if (Number.isNaN(time) || (reason !== "token_expired" && reason !== "token_not_yet_valid"))
    return detail;
  return t(reason === "token_expired" ? "event.expiredAt" : "event.validFrom", {
    time: formatDateTime(time),
  });
}

/** A bridge's or a sink's event carries its name in place of a client id. */
function Subject({ event: { type, clientId } }: { event: BrokerEvent }) {
  if (type !== "bridge" && type !== "sink") return <ClientLink id={clientId} />;
  return (
    <a class="name" href={href(type === "sink" ? ["sinks", clientId] : ["settings", "bridges"])}>
      {clientId}
    </a>
  );
}

function EventRow({ event, ownPage }: { event: BrokerEvent; ownPage?: boolean }) {
  return (
    <li>
      <time class="muted small" dateTime={event.time} title={formatDateTime(event.time)}>
        {formatMoment(event.time)}
      </time>
      <span>
        <Badge tone={EVENT_TONES[event.type]}>{t(`event.${event.type}`)}</Badge>
      </span>
      <div class="event-text">
        <p title={event.reason}>
          {event.reason ? reasonText(event.reason) : t(`event.${event.type}.text`)}{" "}
          {event.count > 1 && <Badge>×{formatCount(event.count)}</Badge>}
        </p>
        <p class="event-facts muted small">
          {event.clientId && !ownPage && <Subject event={event} />}
          {event.username && (
            <bdi>
              {t(event.type === "admin" ? "event.by" : "event.user", { name: event.username })}
            </bdi>
          )}
          {event.address && <span>{event.address}</span>}
          {event.detail && <bdi>{detailText(event.reason, event.detail)}</bdi>}
        </p>
      </div>
    </li>
  );
}

/** `ownPage`: all are about the client whose page this is. */
export function EventList({ events, ownPage }: { events: BrokerEvent[]; ownPage?: boolean }) {
  return (
    <ol class={events.every(({ time }) => isToday(time)) ? "events" : "events dated"}>
      {events.map((event) => (
        <EventRow key={event.id} event={event} ownPage={ownPage} />
      ))}
    </ol>
  );
}
