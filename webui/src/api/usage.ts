/** The reply of GET usage. */

export interface Named {
  /** "client", "group", or the kind of another receiver. */
  kind: string;
  name: string;
  username: string;
}

export interface Backlog extends Named {
  online: boolean;
  messages: number;
  bytes: number;
  oldestAgeSeconds: number;
}

export interface Loss extends Named {
  reason: string;
  messages: number;
  lastAt: string;
}

export interface Owner {
  source: string;
  username: string;
  queuedBytes: number;
  retainedBytes: number;
  delayedBytes: number;
  sessionBytes: number;
  offlineSessions: number;
}

export interface Total {
  name:
    | "queuedBytes"
    | "qos0Bytes"
    | "inFlightBytes"
    | "windowBytes"
    | "payloadBytes"
    | "retainedBytes"
    | "retainedMemoryBytes"
    | "delayedBytes"
    | "delayedMemoryBytes"
    | "delayedMessages"
    | "sessionBytes"
    | "offlineSessions"
    | "bufferBytes";
  used: number;
  /** 0 for none. */
  limit: number;
}

/** The other totals are shares of the memory budget. */
export const SET_BY_USER: readonly Total["name"][] = [
  "queuedBytes",
  "retainedBytes",
  "delayedBytes",
  "delayedMessages",
  "offlineSessions",
];

export interface UsageReport {
  maxMemoryBytes: number;
  totals: Total[];
  backlogs: Backlog[];
  owners: Owner[];
  losses: Loss[];
  lostByOthers: number;
}
