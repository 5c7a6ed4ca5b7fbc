// Generated from the broker's schema tables by `tests/run generate`. Do not edit.

export interface AclRule {
  filter: string;
  access: "read" | "write" | "readwrite";
  allow: boolean;
}

export interface BrokerSettings {
  allowAnonymous: boolean;
  anonymousFrom: string[];
  unknownUsers: "refuse" | "anonymous";
  anonymousAcl: AclRule[];
  sharedAcl: AclRule[];
  minPasswordLength: number;
  maxConnections: number;
  maxConnectionsPerAddress: number;
  maxPacketSize: number;
  maxInflight: number;
  maxQueuedMessages: number;
  maxQueuedBytes: number;
  maxTotalQueuedBytes: number | null;
  queueWindowBytes: number;
  maxMemoryBytes: number | null;
  maxRetainedBytes: number;
  maxDelayedMessages: number;
  maxHistoryBytes: number;
  queueOverflow: "dropOldest" | "dropNewest";
  maxSessionExpiry: number;
  maxOfflineSessions: number;
  maxSubscriptions: number;
  maxTopicLevels: number;
  maxKeepAlive: number;
  receiveMaximum: number;
  maxTopicAliases: number;
  allowControlCharacters: boolean;
  takeover: "sameUser" | "anyUser";
  messagesPerSecond: number;
  messageBurst: number;
  bytesPerSecond: number;
  byteBurst: number;
  floodScope: "connection" | "user";
  durability: "crash" | "power";
  willGraceSeconds: number;
  connectTimeoutSeconds: number;
}

export interface Smtp {
  host: string;
  port: number;
  security: "starttls" | "tls" | "none";
  username: string;
  password: string;
  from: string;
  ca: string;
  insecure: boolean;
}

export interface Alerts {
  to: string[];
  brokerDown: boolean;
  storeFailing: boolean;
  bridgeDown: boolean;
  sinkDown: boolean;
  certificateExpiry: boolean;
  refusedLogins: boolean;
  messagesLost: boolean;
  filling: boolean;
  provisionFailed: boolean;
  cluster: boolean;
  certificateDays: number;
  refusedPerMinute: number;
  delaySeconds: number;
}

export interface MqttAuth {
  backend: "builtin" | "mysql" | "mariadb" | "postgres" | "jwt" | "http" | "chain";
  chain: ("builtin" | "mysql" | "mariadb" | "postgres" | "jwt" | "http")[];
  sql: {
    dsn: string;
    passwordQuery: string;
    aclQuery: string;
    passwordHash: "plain" | "sha256" | "sha512" | "bcrypt" | "pbkdf2";
    saltPosition: "prefix" | "suffix" | "disable";
    digest: "sha256" | "sha512" | "sha1";
    iterations: number;
    cacheSeconds: number;
    timeoutSeconds: number;
  };
  jwt: {
    from: "password" | "username";
    algorithm: "HS256" | "HS384" | "HS512" | "RS256" | "RS384" | "RS512" | "ES256" | "ES384" | "ES512";
    jwksUrl: string;
    ca: string;
    secret: string;
    secretBase64: string | boolean;
    publicKey: string;
    issuer: string;
    audience: string;
    claims: Record<string, unknown>;
    usernameClaim: string;
    groupsClaim: string;
    attributeClaims: Record<string, string>;
  };
  http: {
    url: string;
    headers: Record<string, string>;
    ca: string;
    cacheSeconds: number;
    timeoutSeconds: number;
  };
}

export interface RewriteRule {
  action: "publish" | "subscribe" | "all";
  filter: string;
  regex: string;
  destination: string;
}

export interface AutoSubscribeRule {
  filter: string;
  qos: number;
  noLocal: boolean;
  retainAsPublished: boolean;
  retainHandling: number;
}

export interface LimitRule {
  filter: string;
  messagesPerSecond: number;
  burst: number;
  scope: "connection" | "user" | "broker";
}

export interface HistoryRule {
  filter: string;
  keepSeconds: number;
}

export interface BridgeRule {
  filter: string;
  direction: "in" | "out" | "both";
  qos: number;
  localPrefix: string;
  remotePrefix: string;
}

export interface Bridge {
  name: string;
  enabled: boolean;
  address: string;
  tls: boolean;
  ca: string;
  cert: string;
  key: string;
  insecure: boolean;
  alpn: string;
  username: string;
  password: string;
  clientId: string;
  protocolVersion: number;
  keepAlive: number;
  cleanSession: boolean;
  stateTopic: string;
  maxInflight: number;
  messagesPerSecond: number;
  forwardRetain: boolean;
  rules: BridgeRule[];
}

export interface Sink {
  name: string;
  enabled: boolean;
  sql: string;
  kind: "http" | "postgres" | "mysql" | "publish";
  http: {
    url: string;
    method: "POST" | "PUT" | "PATCH";
    headers: Record<string, string>;
    ca: string;
    format: "json" | "text" | "form" | "influx";
    template: string;
  };
  postgres: {
    dsn: string;
    table: string;
  };
  mysql: {
    dsn: string;
    table: string;
  };
  publish: {
    topic: string;
    qos: number;
    retain: boolean;
    format: "json" | "text";
    template: string;
  };
  batchSize: number;
  timeoutSeconds: number;
}

export interface Group {
  name: string;
  acl: AclRule[];
  clientIds: string[];
}

/** The controls of the settings form. A choice lists its default first. */
export const BROKER_FIELDS = [
  {"key": "maxConnections", "group": "connections", "kind": "number", "unit": null, "minimum": 0},
  {"key": "maxConnectionsPerAddress", "group": "connections", "kind": "number", "unit": null, "minimum": 0},
  {"key": "maxPacketSize", "group": "connections", "kind": "number", "unit": "bytes", "minimum": 0},
  {"key": "maxInflight", "group": "queues", "kind": "number", "unit": null, "minimum": 0},
  {"key": "maxQueuedMessages", "group": "queues", "kind": "number", "unit": null, "minimum": 0},
  {"key": "maxQueuedBytes", "group": "queues", "kind": "number", "unit": "bytes", "minimum": 0},
  {"key": "maxTotalQueuedBytes", "group": "queues", "kind": "automatic", "unit": "bytes", "minimum": 0},
  {"key": "queueWindowBytes", "group": "queues", "kind": "number", "unit": "bytes", "minimum": 1024},
  {"key": "maxMemoryBytes", "group": "storage", "kind": "automatic", "unit": "bytes", "minimum": 0},
  {"key": "maxRetainedBytes", "group": "storage", "kind": "number", "unit": "bytes", "minimum": 0},
  {"key": "maxDelayedMessages", "group": "storage", "kind": "number", "unit": null, "minimum": 0},
  {"key": "maxHistoryBytes", "group": "storage", "kind": "number", "unit": "bytes", "minimum": 0},
  {"key": "queueOverflow", "group": "queues", "kind": "choice", "choices": ["dropOldest", "dropNewest"]},
  {"key": "maxSessionExpiry", "group": "sessions", "kind": "number", "unit": "seconds", "minimum": 0},
  {"key": "maxOfflineSessions", "group": "sessions", "kind": "number", "unit": null, "minimum": 0},
  {"key": "maxSubscriptions", "group": "sessions", "kind": "number", "unit": null, "minimum": 0},
  {"key": "maxTopicLevels", "group": "sessions", "kind": "number", "unit": null, "minimum": 0},
  {"key": "maxKeepAlive", "group": "connections", "kind": "number", "unit": "seconds", "minimum": 0},
  {"key": "receiveMaximum", "group": "connections", "kind": "number", "unit": null, "minimum": 0},
  {"key": "maxTopicAliases", "group": "connections", "kind": "number", "unit": null, "minimum": 0},
  {"key": "allowControlCharacters", "group": "connections", "kind": "boolean"},
  {"key": "takeover", "group": "sessions", "kind": "choice", "choices": ["sameUser", "anyUser"]},
  {"key": "messagesPerSecond", "group": "flood", "kind": "number", "unit": null, "minimum": 0},
  {"key": "messageBurst", "group": "flood", "kind": "number", "unit": null, "minimum": 0},
  {"key": "bytesPerSecond", "group": "flood", "kind": "number", "unit": "bytes", "minimum": 0},
  {"key": "byteBurst", "group": "flood", "kind": "number", "unit": "bytes", "minimum": 0},
  {"key": "floodScope", "group": "flood", "kind": "choice", "choices": ["connection", "user"]},
  {"key": "durability", "group": "storage", "kind": "choice", "choices": ["power", "crash"]},
  {"key": "willGraceSeconds", "group": "sessions", "kind": "number", "unit": "seconds", "minimum": 0},
  {"key": "connectTimeoutSeconds", "group": "connections", "kind": "number", "unit": "seconds", "minimum": 1},
] as const;

/** What the broker assumes for a key that a login source leaves out. */
export const AUTH_DEFAULTS = {
  "sql": {
    "passwordHash": "sha256",
    "saltPosition": "prefix",
    "digest": "sha256",
    "iterations": 4096,
    "cacheSeconds": 0,
    "timeoutSeconds": 5
  },
  "jwt": {
    "from": "password"
  },
  "http": {
    "cacheSeconds": 0,
    "timeoutSeconds": 5
  }
} as const;
