// The parts of adminsrv/api/openapi.json that the dashboard uses.

import type { Payload } from "../lib/payload";
import type * as models from "./models";
import type { AclRule, LimitRule, RewriteRule } from "./models";

export type {
  AclRule,
  AutoSubscribeRule,
  BridgeRule,
  BrokerSettings,
  HistoryRule,
  LimitRule,
  RewriteRule,
} from "./models";

export interface List<T> {
  items: T[];
  total: number;
  next: string | null;
  /** Of items that can be changed or deleted, by name or id. */
  etags?: Record<string, string>;
}

export type Role = "viewer" | "operator" | "admin";

export interface Admin {
  username: string;
  role: Role;
  createdAt: string | null;
}

export interface Session {
  authenticated: boolean;
  username: string;
  role?: Role | "";
  passwordChangeRequired: boolean;
  /** The password is still the default, and this browser is on another machine. */
  setupCodeRequired?: boolean;
}

export type Drops = Record<string, number>;

export interface Usage {
  totalBytes: number;
  usedBytes: number;
}

export interface Attention {
  kind:
    | "broker_down"
    | "store_failing"
    | "store_corrupt"
    | "node_unavailable"
    | "node_missing"
    | "node_lagging"
    | "nats_degraded"
    | "nats_unsynced"
    | "bridge_down"
    | "bridge_loop"
    | "sink_down"
    | "sink_set_aside"
    | "certificate_expiry"
    | "refused_logins"
    | "default_password"
    | "messages_lost"
    | "queue_filling"
    | "total_filling"
    | "provision_failed"
    | "disk_low"
    | "mail_failing";
  severity: "warning" | "error";
  subject: string;
  /** In English. */
  message: string;
  /** What the message is made of, unless it only passes on an error. */
  values: {
    name: string | null;
    reason: string | null;
    time: string | null;
    count: number;
    percent: number;
    others: boolean;
  } | null;
  since: string;
}

export interface Rates {
  messagesReceived: number;
  messagesSent: number;
  messagesDropped: number;
  bytesReceived: number;
  bytesSent: number;
}

export interface ClusterNode {
  name: string;
  state: "serving" | "draining" | "lagging" | "left" | "lost";
  self: boolean;
  leads: boolean;
  version: string;
  clients: number;
  messagesReceived: number;
  lag: number;
  lastHeardAt: string | null;
}

export interface Nats {
  connected: boolean;
  version: string | null;
  sync: "always" | "periodic" | "unknown";
  replicas: number;
  currentReplicas: number;
  logBytes: number;
  snapshotBytes: number;
  snapshotAt: string | null;
  lastError: string | null;
  lastErrorAt: string | null;
}

export interface ClusterReport {
  name: string;
  node: string;
  state: "waiting" | "joining" | "serving" | "draining" | "left" | "halted";
  /** Why this node cannot serve. */
  obstacle: string | null;
  nodes: ClusterNode[];
  nats: Nats;
}

/** brokerd's figures are null while it is down. */
export interface Stats {
  version: string;
  /** Absent on a single broker. */
  cluster?: ClusterReport | null;
  broker: {
    up: boolean;
    uptimeSeconds?: number | null;
    memoryBytes?: number | null;
    ioThreads?: number;
  };
  clients: { connected: number | null; offline: number | null } | null;
  connections: { accepted: number | null } | null;
  subscriptions: number | null;
  retained: number | null;
  retainedBytes: number | null;
  delayed: number | null;
  queued: { messages: number | null; bytes: number | null } | null;
  messages: { dropped: number | null } | null;
  drops: Drops | null;
  history: { bytes: number; oldest: string | null } | null;
  store: { enabled: boolean; failing: boolean } | null;
  rates: Rates | null;
  listeners: { name: string; address: string; state: "listening" | "waiting" }[] | null;
  users: number;
  authBackend: Backend;
  authSources: SourceName[];
  certificate: { subject: string; notAfter: string; daysLeft: number; selfSigned: boolean } | null;
  machine: {
    cpu: { percent: number | null; cores: number } | null;
    memory: Usage | null;
    disk: Usage | null;
  };
  attention: Attention[];
}

export type Figure = keyof Rates | "clients" | "subscriptions" | "cpuPercent" | "memoryPercent";

export interface History {
  stepSeconds: number;
  items: ({ time: string } & Record<Figure, number | null>)[];
}

export interface Client {
  clientId: string;
  username: string;
  connected: boolean;
  address: string;
  /** Absent on a single broker, here and for bridges and sinks. */
  node?: string | null;
  transport: string;
  protocolVersion: 3 | 4 | 5 | null;
  keepAlive: number | null;
  connectedAt: string | null;
  disconnectedAt: string | null;
  persistent: boolean;
  expiresAt: string | null;
  subscriptionCount: number;
  queued: number;
  queuedBytes: number;
  inflight: number;
  dropped: number;
  drops: Drops;
  messagesReceived?: number;
  messagesSent?: number;
  source?: string;
  groups?: string[];
  attributes?: Record<string, string>;
  will?: { topic: string } | null;
}

export interface Subscription {
  clientId: string;
  filter: string;
  qos: number;
  noLocal: boolean;
  retainAsPublished: boolean;
}

export interface NamedValue {
  name: string;
  value: string;
}

export interface Properties {
  messageExpiryInterval?: number;
  contentType?: string;
  responseTopic?: string;
  correlationData?: string;
  userProperties?: NamedValue[];
}

export interface Message extends Payload {
  topic: string;
  size: number;
  truncated: boolean;
  qos: number;
  retain?: boolean;
  clientId: string;
  username: string;
  time?: string;
  expiresAt?: string | null;
  properties?: Properties;
}

/** What a bulk delete took, or in a dry run would take. */
export interface Deleted {
  count: number;
  upTo?: number;
}

export interface Delayed extends Message {
  id: string;
  dueAt: string;
  secondsLeft: number;
}

export interface TopicNode {
  name: string;
  topic: string;
  children: number;
  count?: number;
  retained: Message | null;
}

export type EventType =
  | "connected"
  | "disconnected"
  | "refused"
  | "denied"
  | "dropped"
  | "throttled"
  | "bridge"
  | "sink"
  | "admin"
  | "system";

export interface BrokerEvent {
  id: number;
  time: string;
  type: EventType;
  clientId: string;
  username: string;
  address: string;
  reason: string;
  detail: string;
  count: number;
}

export interface Question {
  username?: string;
  clientId?: string;
  action: "publish" | "subscribe";
  topic: string;
  qos?: number;
  acl?: AclRule[];
  groups?: string[];
  /** Laid over the user's own; null removes one. */
  attributes?: Record<string, string | null>;
  clientIds?: string[];
  rewrite?: RewriteRule[];
  /** Unsaved settings that decide rights. */
  broker?: Partial<Settings["broker"]>;
}

export interface Explanation {
  topic: string;
  username: string;
  identifiedBy: "username" | "session" | "events" | "nothing";
  allowed: boolean;
  reason: string;
  rule: {
    list: "user" | "group" | "anonymousAcl" | "sharedAcl" | "source" | "superuser";
    index: number;
    filter: string;
    group?: string;
  } | null;
  missingGroup?: string;
  partial?: boolean;
  rewrite: { index: number } | null;
  limit: { index: number; rule: LimitRule } | null;
  receivers: Receiver[];
  receiverCount: number;
}

export interface Receiver {
  clientId: string;
  filter: string;
  qos: number;
  connected: boolean;
  outcome: "sent" | "queued" | "dropped" | "withheld";
  reason: string;
}

export interface Published {
  sent: number;
  queued: number;
  drops: Drops;
  delaySeconds: number;
}

export interface Presence {
  clientId: string;
  username: string;
  online: boolean;
  since: string;
  reason: string;
  address: string;
}

export interface User {
  username: string;
  enabled: boolean;
  acl: AclRule[];
  groups: string[];
  attributes: Record<string, string>;
  clientIds: string[];
  noPassword?: boolean;
  oldPasswordUntil?: string;
  /** Both are absent for a user that has not been seen. */
  online?: boolean;
  lastSeen?: string | null;
  generatedPassword?: string;
}

export interface Group extends models.Group {
  members: number;
}

export interface DeletedUsers extends List<{ username: string }> {
  /** Too many were deleted to remember, so every certificate without a user is refused. */
  overflowed: boolean;
}

export interface Token {
  id: string;
  name: string;
  role: Role | "metrics";
  createdAt: string;
  expiresAt: string | null;
  token?: string;
}

export interface Settings {
  broker: models.BrokerSettings;
  smtp: models.Smtp;
  alerts: models.Alerts;
}

export type Backend = models.MqttAuth["backend"];
export type SourceName = models.MqttAuth["chain"][number];
export type SqlSource = models.MqttAuth["sql"];
export type JwtSource = models.MqttAuth["jwt"];
export type HttpSource = models.MqttAuth["http"];

/** Unlike the other models, it is stored and shown with only the keys that were given. */
export type MqttAuth = { backend: Backend; chain?: SourceName[] } & {
  [Source in Exclude<keyof models.MqttAuth, "backend" | "chain">]?: Partial<
    models.MqttAuth[Source]
  >;
};

export interface AuthTestReport {
  ok: boolean;
  conclusive: boolean;
  message: string;
  disconnects: number;
  login?: { allowed: boolean; reason: string; detail?: string; superuser: boolean; acl: object[] };
}

export type BridgeConfig = models.Bridge;

export interface Bridge extends BridgeConfig {
  state: "connected" | "stalled" | "connecting" | "standby" | "disabled";
  node?: string | null;
  lastError?: string;
  since?: string | null;
  counters?: Record<string, number>;
}

export interface BridgeTestReport {
  ok: boolean;
  error: string;
  clientId: string;
  maxQos?: number;
  retains?: false;
  sessionSeconds?: number;
}

export type SinkConfig = models.Sink;

/** It has only the section of its kind. */
export type StoredSink = Omit<SinkConfig, SinkConfig["kind"]> & Partial<SinkConfig>;

export type Sink = StoredSink & {
  state: "working" | "idle" | "failing" | "standby" | "disabled";
  node?: string | null;
  lastError: string;
  since: string | null;
  counters: Record<string, number>;
};

export interface SinkTrial {
  filters: string[];
  outcome: "valid" | "unmatched" | "filtered" | "row" | "rejected" | "taken" | "failed";
  detail: string;
  row?: {
    name: string;
    type: "null" | "boolean" | "number" | "text" | "time" | "json" | "bytes";
    value: string;
  }[];
  address?: string;
  body?: string;
  createTable?: string;
}

export interface SetAsideMessage extends Message {
  id: string;
  reason: string;
  retrying: boolean;
}

export interface Ban {
  id: string;
  kind: "clientId" | "username" | "address";
  value: string;
  until: string | null;
  note?: string;
}

export type Sections = Record<
  string,
  Record<"added" | "changed" | "removed" | "unchanged", number>
>;

export interface Preview {
  changes: { section: string; effect: string; name: string }[];
  /** Stands for the files and for all that is stored, as they were at the preview. */
  etag?: string;
}

export interface ImportReport extends Preview {
  dryRun: boolean;
  sections: Sections;
  warnings: string[];
}

export interface UserImportReport extends Preview {
  dryRun: boolean;
  sections: Sections;
  attributes: string[];
  generated: number;
  /** As CSV. */
  passwords: string;
}

export interface MosquittoNote {
  kind: "imported" | "changed" | "skipped" | "warning" | "error";
  file: string;
  line: number;
  text?: string;
  message: string;
}

export interface MosquittoReport extends Preview {
  applied: boolean;
  sections: Sections;
  notes: MosquittoNote[];
  notesOmitted?: number;
  configJson: object;
}

export interface Series {
  field: string;
  from: string;
  to: string;
  stepSeconds: number;
  items: { time: string; count: number; min: number; mean: number; max: number }[];
  fields: string[];
  damagedFiles: number;
}
