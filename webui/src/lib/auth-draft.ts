// mqttAuth as a form holds it: every source filled in, and maps as lists of pairs.

import { AUTH_DEFAULTS } from "../api/models";
import type { Backend, HttpSource, JwtSource, MqttAuth, NamedValue, SqlSource } from "../api/types";
import { withoutBlanks } from "./binding";
import { sameJson } from "./changes";

export interface AuthDraft {
  backend: Backend;
  sql: SqlSource;
  jwt: Omit<JwtSource, "claims" | "secretBase64"> & { claims: NamedValue[]; isBase64: boolean };
  http: Omit<HttpSource, "headers"> & { headers: NamedValue[] };
}

const DEFAULTS: Record<string, unknown> = {
  ...Object.assign({}, ...Object.values(AUTH_DEFAULTS)),
  claims: {},
  headers: {},
};

const SQL: SqlSource = {
  dsn: "",
  // biome-ignore-start lint/suspicious/noTemplateCurlyInString: the broker's placeholders
  passwordQuery: "SELECT password FROM mqtt_user WHERE username = ${username} LIMIT 1",
  aclQuery: "SELECT action, permission, topic FROM mqtt_acl WHERE username = ${username}",
  // biome-ignore-end lint/suspicious/noTemplateCurlyInString: the broker's placeholders
  ...AUTH_DEFAULTS.sql,
};
const JWT = {
  ...AUTH_DEFAULTS.jwt,
  algorithm: "HS256",
  secret: "",
  publicKey: "",
  issuer: "",
  audience: "",
  usernameClaim: "",
} as const;
const HTTP = { url: "", ca: "", ...AUTH_DEFAULTS.http };

const toPairs = (map: Record<string, unknown> = {}): NamedValue[] =>
  Object.entries(map).map(([name, value]) => ({ name, value: String(value) }));
const toMap = (pairs: readonly NamedValue[]): Record<string, string> =>
  Object.fromEntries(
    pairs.filter((pair) => pair.name || pair.value).map((pair) => [pair.name, pair.value]),
  );

export const usesSecret = (algorithm: string): boolean => algorithm.startsWith("HS");

export function toAuthDraft({ backend, sql, jwt = {}, http = {} }: MqttAuth): AuthDraft {
  const { claims, secretBase64, ...rest } = jwt;
  const secret =
    typeof secretBase64 === "string" && secretBase64 ? secretBase64 : (jwt.secret ?? "");
  return {
    backend,
    // A stored source without an ACL query has none; only a new one is offered the usual.
    sql: sql ? { ...SQL, aclQuery: "", ...sql } : SQL,
    jwt: { ...JWT, ...rest, secret, isBase64: Boolean(secretBase64), claims: toPairs(claims) },
    http: { ...HTTP, ...http, headers: toPairs(http.headers) },
  };
}

/** A source is stored as it is sent, so a default that nobody chose is left out. */
function chosen<T extends object>(source: T, stored: object = {}): Partial<T> {
  const entries = Object.entries(withoutBlanks(source)).filter(
    ([key, value]) => key in stored || !sameJson(value, DEFAULTS[key]),
  );
  return Object.fromEntries(entries) as Partial<T>;
}

function jwtSource(draft: AuthDraft["jwt"], stored: MqttAuth["jwt"]): Partial<JwtSource> {
  const { secret, isBase64, publicKey, claims, ...rest } = draft;
  // A base64 secret has two spellings, and a mask is understood only where it came from.
  const encoded =
    stored?.secretBase64 === true ? { secret, secretBase64: true } : { secretBase64: secret };
  const key = usesSecret(draft.algorithm) ? (isBase64 ? encoded : { secret }) : { publicKey };
  return chosen({ ...rest, ...key, claims: toMap(claims) }, stored);
}

/** The chosen source from the draft; the others stay as they are stored. */
export function fromAuthDraft({ backend, sql, jwt, http }: AuthDraft, stored: MqttAuth): MqttAuth {
  switch (backend) {
    case "builtin":
      return { ...stored, backend };
    case "jwt":
      return { ...stored, backend, jwt: jwtSource(jwt, stored.jwt) };
    case "http":
      return {
        ...stored,
        backend,
        http: chosen({ ...http, headers: toMap(http.headers) }, stored.http),
      };
    default:
      return { ...stored, backend, sql: chosen(sql, stored.sql) };
  }
}
