import { useMemo, useState } from "preact/hooks";
import { request, url } from "../../api/client";
import { useMay } from "../../api/role";
import { useWatch } from "../../api/stream";
import type { Message } from "../../api/types";
import { t } from "../../i18n";
import { formatTime } from "../../lib/format";
import { Feed, type Numbered } from "../../lib/live";
import { useParam } from "../../lib/router";
import { MessageDialog, Preview } from "../../parts/message";
import { Button } from "../../ui/button";
import { FilterField } from "../../ui/fields";
import { Form, useForm } from "../../ui/form";
import { Card, Empty } from "../../ui/layout";
import { Badge } from "../../ui/status";
import { PublishCard } from "./publish";

const KEPT = 100;
const MAX_PAYLOAD = 16_384;

function FilterForm({ filter, onChange }: { filter: string; onChange: (filter: string) => void }) {
  const form = useForm({ filter });
  // A stream cannot tell why it was refused, so the filter is first put to a route that can.
  const start = async (value: { filter: string }): Promise<void> => {
    await request("GET", url("retained", { ...value, limit: 1, maxPayload: 0 }));
    onChange(value.filter);
  };
  return (
    <Form form={form} onSubmit={start}>
      <div class="rule-fields">
        <FilterField bind={form.draft.at("filter")} example="#" />
        <Button type="submit" icon="eye" busy={form.busy}>
          {t("watch.start")}
        </Button>
      </div>
    </Form>
  );
}

interface MessagesProps {
  rows: Numbered[];
  /** Whether the pointer is among the rows. */
  onPoint: (pointing: boolean) => void;
  onOpen: (message: Message) => void;
}

function Messages({ rows, onPoint, onOpen }: MessagesProps) {
  if (rows.length === 0)
    return <Empty icon="eye" title={t("watch.empty")} text={t("watch.empty.text")} />;
  return (
    <ol class="feed" onMouseMove={() => onPoint(true)} onMouseLeave={() => onPoint(false)}>
      {rows.map(({ serial, message }) => (
        <li key={serial % KEPT}>
          <button type="button" onClick={() => onOpen(message)}>
            <time class="muted small">{message.time && formatTime(message.time)}</time>
            <code class="feed-topic">{message.topic}</code>
            <Preview message={message} />
          </button>
        </li>
      ))}
    </ol>
  );
}

function WatchCard() {
  const [asked, setFilter] = useParam("filter");
  const filter = asked || "#";
  const [paused, setPaused] = useState(false);
  const [cleared, setCleared] = useState(0);
  const [opened, setOpened] = useState<Message | null>(null);
  const feed = useMemo(() => new Feed(KEPT), [filter, cleared]);
  const connected = useWatch(paused ? null : filter, MAX_PAYLOAD, feed);
  // Rows stand still under the pointer, or a busy feed would move each away before it is clicked.
  const [held, setHeld] = useState<{ of: Feed; rows: Numbered[] } | null>(null);
  const holding = held?.of === feed;
  const rows = holding ? held.rows : feed.newestFirst();
  const hold = (pointing: boolean): void =>
    setHeld(pointing ? (holding ? held : { of: feed, rows }) : null);
  const state = connected ? (holding ? "held" : "live") : paused ? "paused" : "connecting";

  const watch = (next: string): void => {
    setFilter(next);
    setPaused(false);
  };

  return (
    <Card flush>
      <div class="toolbar stack tight">
        <FilterForm key={filter} filter={filter} onChange={watch} />
        <div class="row spread">
          <div class="row small">
            <Badge tone={state === "live" ? "good" : "neutral"} dot>
              {t(`state.${state}`)}
            </Badge>
            <span class="muted">
              {feed.received > KEPT
                ? t("watch.latest", { kept: KEPT, total: feed.received })
                : t("watch.received", { count: feed.received })}
            </span>
            {feed.skipped > 0 && (
              <Badge tone="warn">{t("watch.skipped", { count: feed.skipped })}</Badge>
            )}
          </div>
          <div class="row">
            <Button
              variant="quiet"
              icon={paused ? "play" : "pause"}
              onClick={() => setPaused(!paused)}
            >
              {t(paused ? "action.resume" : "action.pause")}
            </Button>
            <Button variant="quiet" icon="close" onClick={() => setCleared(cleared + 1)}>
              {t("action.clear")}
            </Button>
          </div>
        </div>
      </div>
      <Messages rows={rows} onPoint={hold} onOpen={setOpened} />
      {opened && <MessageDialog message={opened} onClose={() => setOpened(null)} />}
    </Card>
  );
}

export function Watch() {
  if (!useMay("operator")) return <WatchCard />;
  return (
    <div class="split">
      <WatchCard />
      <PublishCard />
    </div>
  );
}
