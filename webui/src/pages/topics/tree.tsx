// Retained, past and live topics as one tree. The server gives the first two a level and a page at
// a time, so their number does not matter; live ones are gathered here while the page is open.

import { createContext } from "preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import { url } from "../../api/client";
import { usePaged } from "../../api/paging";
import { stats, useResource } from "../../api/resource";
import { useWatch } from "../../api/stream";
import type { List, Message, TopicNode } from "../../api/types";
import { t } from "../../i18n";
import { formatCount } from "../../lib/format";
import { type LiveNode, LiveTree } from "../../lib/live";
import { route, setParams } from "../../lib/router";
import { useStore } from "../../lib/store";
import { Preview } from "../../parts/message";
import { Button, IconButton } from "../../ui/button";
import { Card, Empty } from "../../ui/layout";
import { Loaded } from "../../ui/loaded";
import { Badge } from "../../ui/status";
import { PageTurner } from "../../ui/table";
import { TopicDetail } from "./detail";

const LIVE_NODES = 5000;
const LIVE_PAYLOAD = 4096;
const LIVE_ROWS = 50;
const REFRESH_MS = 5000;
const PAST_NAMES = 1000;
const PAST_REFRESH = { everyMs: 60_000 };

/** Counts deletions, after each of which every open level is read again. */
const Deletions = createContext(0);

interface Branch {
  readonly name: string;
  readonly topic: string;
  readonly stored?: TopicNode;
  readonly live?: LiveNode;
  /** The history has topics below it. */
  readonly hasPast: boolean;
}

const selectedTopic = (): string => route.value.query.get("topic") ?? "";

function Row({ name, topic, stored, live, hasPast }: Branch) {
  const [open, setOpen] = useState(selectedTopic().startsWith(`${topic}/`));
  const hasStored = (stored?.children ?? 0) > 0;
  const expandable = hasStored || hasPast || (live?.children.size ?? 0) > 0;
  const last: Message | null | undefined = live?.last ?? stored?.retained;
  const select = (): void => {
    setParams({ topic });
    setOpen(true);
  };
  return (
    <li>
      <div class="tree-row">
        {expandable && (
          <IconButton
            icon="right"
            label={t("tree.expand", { name: topic })}
            aria-expanded={open}
            onClick={() => setOpen(!open)}
          />
        )}
        <button
          type="button"
          class="tree-label"
          aria-current={topic !== "" && topic === selectedTopic()}
          onClick={select}
        >
          <bdi class={name ? "tree-name" : "tree-name muted"}>{name || t("tree.emptyLevel")}</bdi>
          {last && <Preview message={last} />}
          <span class="tree-counts">
            {live && (
              <span class="tree-live" title={t("tree.seen")}>
                {formatCount(live.messages)}
              </span>
            )}
            {stored && (
              <Badge>
                {hasStored
                  ? t("tree.retained", { count: stored.count ?? stored.children })
                  : t("message.retained")}
              </Badge>
            )}
          </span>
        </button>
      </div>
      {open && expandable && (
        <Level prefix={`${topic}/`} hasStored={hasStored} hasPast={hasPast} live={live} />
      )}
    </li>
  );
}

interface LevelProps {
  prefix: string;
  hasStored: boolean;
  hasPast: boolean;
  live: LiveNode | undefined;
}

function Level({ prefix, hasStored, hasPast, live }: LevelProps) {
  const source = { everyMs: REFRESH_MS, broker: true };
  const list = usePaged<TopicNode>(
    hasStored ? "topics" : null,
    { prefix, maxPayload: 256 },
    source,
  );
  const past = useResource<List<string>>(
    hasPast ? url("history/topics", { prefix, limit: PAST_NAMES }) : null,
    PAST_REFRESH,
  );
  const pastNames = new Set(past.data?.items);
  const [liveRows, setLiveRows] = useState(LIVE_ROWS);
  const deletions = useContext(Deletions);
  useEffect(() => {
    if (deletions > 0) list.reload();
  }, [deletions]);

  const rows = (page: readonly TopicNode[]) => {
    const stored = new Map(page.map((node) => [node.name, node]));
    const others = new Set([
      ...(live?.children.keys() ?? []),
      ...[...pastNames].map((name) => name.replace(/\/$/, "")),
    ]);
    const unretained = list.page === 0 ? [...others].filter((name) => !stored.has(name)) : [];
    const names = [...stored.keys(), ...unretained.slice(0, liveRows)].sort();
    if (names.length === 0 && prefix === "") {
      return <Empty icon="topics" title={t("tree.empty")} text={t("tree.empty.text")} />;
    }
    return (
      <ul class="tree">
        {names.map((name) => (
          <Row
            key={name}
            name={name}
            topic={prefix + name}
            stored={stored.get(name)}
            live={live?.children.get(name)}
            hasPast={pastNames.has(`${name}/`)}
          />
        ))}
        <li class="row muted small">
          <PageTurner list={list} />
          {unretained.length > liveRows && (
            <Button variant="quiet" onClick={() => setLiveRows(liveRows + LIVE_ROWS)}>
              {t("list.more", { total: unretained.length - liveRows })}
            </Button>
          )}
        </li>
      </ul>
    );
  };
  return hasStored ? <Loaded resource={list}>{({ items }) => rows(items)}</Loaded> : rows([]);
}

export function Tree() {
  useStore(route);
  const topic = selectedTopic();
  const hasPast = Boolean(useStore(stats)?.history);
  const [following, setFollowing] = useState(true);
  // Deleting retained messages starts the live values afresh, so that none of them lingers.
  const [deletions, setDeletions] = useState(0);
  const live = useMemo(() => new LiveTree(LIVE_NODES), [deletions]);
  const connected = useWatch(following ? "#" : null, LIVE_PAYLOAD, live);

  const actions = (
    <>
      {live.skipped > 0 && <Badge tone="warn">{t("watch.skipped", { count: live.skipped })}</Badge>}
      <Badge tone={connected ? "good" : "neutral"} dot>
        {t(connected ? "state.live" : following ? "state.connecting" : "state.paused")}
      </Badge>
      <IconButton
        icon={following ? "pause" : "play"}
        label={t(following ? "action.pause" : "action.resume")}
        onClick={() => setFollowing(!following)}
      />
    </>
  );
  return (
    <div class="split">
      <Card title={t("tree.title")} description={t("tree.text")} actions={actions} flush>
        <Deletions.Provider value={deletions}>
          <Level prefix="" hasStored hasPast={hasPast} live={live.root} />
        </Deletions.Provider>
      </Card>
      {topic === "" ? (
        <Card flush>
          <Empty icon="eye" title={t("tree.choose")} text={t("tree.choose.text")} />
        </Card>
      ) : (
        <TopicDetail
          key={`${deletions} ${topic}`}
          topic={topic}
          live={live.find(topic)?.last}
          onDeleted={() => setDeletions(deletions + 1)}
        />
      )}
    </div>
  );
}
