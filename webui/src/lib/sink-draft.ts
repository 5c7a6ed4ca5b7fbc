// A sink as its form holds it: with a section for every kind, so that trying another loses nothing.

import type { NamedValue, SinkConfig, StoredSink } from "../api/types";
import { changedMembers } from "./changes";
import { toMap, toPairs } from "./pairs";

export interface SinkDraft extends Omit<SinkConfig, "http"> {
  http: Omit<SinkConfig["http"], "headers"> & { headers: NamedValue[] };
}

export const BLANK_SINK: SinkDraft = {
  name: "",
  enabled: true,
  sql: 'SELECT id, time, topic, payload.temp AS temp\nFROM "room/+"',
  kind: "postgres",
  http: { url: "", method: "POST", headers: [], ca: "", format: "json", template: "" },
  postgres: { dsn: "", table: "" },
  mysql: { dsn: "", table: "" },
  publish: { topic: "", qos: 1, retain: false, format: "json", template: "" },
  batchSize: 500,
  timeoutSeconds: 10,
};

export function toSinkDraft(sink: StoredSink): SinkDraft {
  const { name, enabled, sql, kind, batchSize, timeoutSeconds, http } = sink;
  return {
    ...{ name, enabled, sql, kind, batchSize, timeoutSeconds },
    http: http ? { ...http, headers: toPairs(http.headers) } : BLANK_SINK.http,
    postgres: sink.postgres ?? BLANK_SINK.postgres,
    mysql: sink.mysql ?? BLANK_SINK.mysql,
    publish: sink.publish ?? BLANK_SINK.publish,
  };
}

type Options = Pick<SinkConfig, "enabled" | "batchSize" | "timeoutSeconds">;

function optionsOf({ enabled, batchSize, timeoutSeconds }: Options): Options {
  return { enabled, batchSize, timeoutSeconds };
}

/** The API lays this over `stored`, so a header that has gone is sent as null. */
export function toSinkBody(draft: SinkDraft, stored?: StoredSink): object {
  const { name, sql, kind, http } = draft;
  const changed = changedMembers(optionsOf(stored ?? BLANK_SINK), optionsOf(draft));
  const common = { name, sql, kind, ...changed };
  if (draft.kind !== "http") return { ...common, [draft.kind]: draft[draft.kind] };
  const gone = Object.keys(stored?.http?.headers ?? {}).map((name) => [name, null]);
  const headers = { ...Object.fromEntries(gone), ...toMap(http.headers) };
  return { ...common, http: { ...http, headers } };
}

/** Whether enough has been typed for the target to be worth checking. */
export function hasTarget(draft: SinkDraft): boolean {
  if (draft.kind === "http") return draft.http.url !== "";
  if (draft.kind === "publish") return draft.publish.topic !== "";
  return draft[draft.kind].dsn !== "" && draft[draft.kind].table !== "";
}
