import { useEffect, useRef } from "preact/hooks";
import { url } from "../../api/client";
import { FROM_BROKER, useResource } from "../../api/resource";
import type { List, Message, TopicNode } from "../../api/types";
import { t } from "../../i18n";
import { href } from "../../lib/router";
import { MessageView, WHOLE_PAYLOAD } from "../../parts/message";
import { Button, LinkButton } from "../../ui/button";
import { Card } from "../../ui/layout";
import { toastFailure } from "../../ui/toast";
import { TopicHistory } from "./history";
import { deleteRetained } from "./retained";

interface TopicDetailProps {
  topic: string;
  /** The last message seen live. */
  live: Message | null | undefined;
  onDeleted: () => void;
}

export function TopicDetail({ topic, live, onDeleted }: TopicDetailProps) {
  const address = url("retained", { filter: topic, maxPayload: WHOLE_PAYLOAD });
  const stored = useResource<List<Message>>(address, FROM_BROKER);
  const below = useResource<List<TopicNode>>(
    url("topics", { prefix: `${topic}/`, limit: 1, maxPayload: 0 }),
    FROM_BROKER,
  );
  const retained = stored.data?.items[0];
  // A retained message that was also seen live is one message, and the stored copy is the whole.
  const alsoLive = live && !(live.retain && retained) ? live : null;
  const remove = (filter: string) => deleteRetained(filter, onDeleted).catch(toastFailure);

  // On a phone it stands below the tree.
  const top = useRef<HTMLDivElement>(null);
  useEffect(() => top.current?.scrollIntoView({ block: "nearest" }), []);

  return (
    <div ref={top} class="sticky stack">
      <Card title={topic}>
        {alsoLive && <MessageView message={alsoLive} />}
        {alsoLive && retained && <hr />}
        {retained && <MessageView message={{ ...retained, retain: true }} />}
        {!alsoLive && !retained && <p class="placeholder">{t("tree.noValue")}</p>}
        <div class="row">
          <LinkButton icon="eye" href={href(["topics", "watch"], { filter: `${topic}/#`, topic })}>
            {t("topics.watch")}
          </LinkButton>
          {retained && (
            <Button needs="operator" variant="danger" icon="trash" onClick={() => remove(topic)}>
              {t("action.delete")}
            </Button>
          )}
          {below.data?.items[0] && (
            <Button needs="operator" variant="danger" onClick={() => remove(`${topic}/#`)}>
              {t("retained.deleteBranch")}
            </Button>
          )}
        </div>
      </Card>
      <TopicHistory topic={topic} />
    </div>
  );
}
