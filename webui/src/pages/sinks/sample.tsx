// The message that the editor tries a rule on: one that is typed, or the latest that has passed.

import { useEffect, useRef, useState } from "preact/hooks";
import { useWatch } from "../../api/stream";
import type { Message, NamedValue } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { toMap } from "../../lib/pairs";
import { WHOLE_PAYLOAD } from "../../parts/message";
import { PairsEditor } from "../../parts/pairs-editor";
import { Segmented } from "../../ui/controls";
import { Fields, Folded, Select, TextField } from "../../ui/fields";
import { Notice } from "../../ui/status";

/** Slower than a preview takes, so that each one is shown. */
const LIVE_PAUSE_MS = 1000;

export interface Sample extends Pick<Message, "topic" | "payload" | "encoding" | "qos"> {
  retain: boolean;
  clientId: string;
  username: string;
  contentType?: string;
  userProperties: NamedValue[];
  attributes: NamedValue[];
}

export const FIRST_SAMPLE: Sample = {
  topic: "room/1",
  payload: '{"temp": 31.5}',
  encoding: "text",
  qos: 0,
  retain: false,
  clientId: "sensor-1",
  username: "sensor-1",
  userProperties: [],
  attributes: [],
};

export function toMessage({ contentType, userProperties, attributes, ...rest }: Sample): object {
  return {
    ...rest,
    properties: { contentType, userProperties },
    attributes: toMap(attributes),
  };
}

/** A topic that the filter matches. */
export const topicFor = (filter: string): string =>
  filter.replaceAll("+", "1").replace(/#$/, "sample");

/** Copies passing messages into the sample. Returns whether one has come. */
function useLiveSample(filter: string | null, sample: Binding<Sample>): boolean {
  const latest = useRef<Message | null>(null);
  const [heard, setHeard] = useState(false);
  useWatch(filter, WHOLE_PAYLOAD, {
    add: (message) => {
      if (!message.truncated) latest.current = message;
    },
    skip: () => {},
  });
  useEffect(() => {
    latest.current = null;
    setHeard(false);
    if (filter === null) return undefined;
    const timer = setInterval(() => {
      if (!latest.current) return;
      const { topic, payload, encoding, qos, retain, clientId, username } = latest.current;
      const { contentType, userProperties = [] } = latest.current.properties ?? {};
      latest.current = null;
      setHeard(true);
      sample.update(({ attributes }) => ({
        ...{ topic, payload, encoding, qos, retain: retain ?? false, clientId, username },
        ...{ contentType, userProperties, attributes },
      }));
    }, LIVE_PAUSE_MS);
    return () => clearInterval(timer);
  }, [filter]);
  return heard;
}

export function SampleFields({ sample, filters }: { sample: Binding<Sample>; filters: string[] }) {
  const [source, setSource] = useState<"typed" | "live">("typed");
  const [chosen, choose] = useState("");
  const filter = filters.includes(chosen) ? chosen : (filters[0] ?? null);
  const live = source === "live";
  const heard = useLiveSample(live ? filter : null, sample);
  const payload = sample.as(
    (value) => value.payload,
    (text) => ({ ...sample.value, payload: text, encoding: "text" as const }),
  );
  return (
    <>
      <div class="row">
        <Segmented
          label={t("sink.sample")}
          value={source}
          onChange={setSource}
          options={[
            ["typed", t("sink.sample.typed")],
            ["live", t("sink.sample.live")],
          ]}
        />
        {live && filter !== null && filters.length > 1 && (
          <Select
            aria-label={t("label.filter")}
            value={filter}
            options={filters.map((name) => [name, name])}
            onChange={choose}
          />
        )}
      </div>
      {live && !heard && <Notice>{t("sink.sample.waiting", { filter: filter ?? "" })}</Notice>}
      <TextField bind={sample.at("topic")} label={t("label.topic")} disabled={live} mono />
      <TextField bind={payload} label={t("label.payload")} disabled={live} rows={2} mono />
      <Folded title={t("sink.sample.sender")}>
        <Fields>
          <TextField bind={sample.at("clientId")} label={t("label.clientId")} disabled={live} />
          <TextField bind={sample.at("username")} label={t("label.username")} disabled={live} />
        </Fields>
        <PairsEditor bind={sample.at("userProperties")} label={t("message.userProperties")} />
        <PairsEditor bind={sample.at("attributes")} label={t("sink.sample.attributes")} />
      </Folded>
    </>
  );
}
