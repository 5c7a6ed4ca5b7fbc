// mqttAuth as a form holds it: every source filled in, and maps as lists of pairs.

import { AUTH_DEFAULTS } from "../api/models";
import type {
  Backend,
  HttpSource,
  JwtSource,
  MqttAuth,
  NamedValue,
  SourceName,
  SqlSource,
} from "../api/types";
import { withoutBlanks } from "./binding";
import { sameJson } from "./changes";
import { toMap, toPairs } from "./pairs";

export interface AuthDraft {
  backend: Backend;
  chain: SourceName[];
  sql: SqlSource;
  jwt: Omit<JwtSource, "algorithm" | "attributeClaims" | "claims" | "secretBase64"> & {
    usesKeySet: boolean;
    /** Of a fixed key. */
    algorithm: JwtSource["algorithm"];
    /** The only one that is taken from a key set, or "" for any. */
    onlyAlgorithm: JwtSource["algorithm"] | "";
    claims: NamedValue[];
    attributeClaims: NamedValue[];
    isBase64: boolean;
  };
  http: Omit<HttpSource, "headers"> & { headers: NamedValue[] };
}

const DEFAULTS: Record<string, unknown> = {
  ...Object.assign({}, ...Object.values(AUTH_DEFAULTS)),
  claims: {},
  attributeClaims: {},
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
  jwksUrl: "",
  ca: "",
  secret: "",
  publicKey: "",
  issuer: "",
  audience: "",
  usernameClaim: "",
  groupsClaim: "",
} as const;
const HTTP = { url: "", ca: "", ...AUTH_DEFAULTS.http };

export const usesSecret = (algorithm: string): boolean => algorithm.startsWith("HS");

export function toAuthDraft({ backend, chain, sql, jwt = {}, http = {} }: MqttAuth): AuthDraft {
  const { claims, secretBase64, ...rest } = jwt;
  const secret =
    typeof secretBase64 === "string" && secretBase64 ? secretBase64 : (jwt.secret ?? "");
  return {
    backend,
    // A new chain begins with what is in use, so that adding a source locks nobody out.
    chain: backend === "chain" ? (chain ?? []) : [backend],
    // A stored source without an ACL query has none; only a new one is offered the usual.
    sql: sql ? { ...SQL, aclQuery: "", ...sql } : SQL,
    jwt: {
      ...JWT,
      ...rest,
      algorithm: jwt.algorithm || JWT.algorithm,
      usesKeySet: Boolean(jwt.jwksUrl),
      onlyAlgorithm: (jwt.jwksUrl && jwt.algorithm) || "",
      secret,
      isBase64: Boolean(secretBase64),
      claims: toPairs(claims),
      attributeClaims: toPairs(jwt.attributeClaims),
    },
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
  const {
    usesKeySet,
    jwksUrl,
    ca,
    onlyAlgorithm,
    algorithm,
    secret,
    isBase64,
    publicKey,
    claims,
    ...rest
  } = draft;
  // A base64 secret has two spellings, and a mask is understood only where it came from.
  const encoded =
    stored?.secretBase64 === true ? { secret, secretBase64: true } : { secretBase64: secret };
  const key = usesSecret(algorithm) ? (isBase64 ? encoded : { secret }) : { publicKey };
  const keys = usesKeySet
    ? { jwksUrl, ca, ...(onlyAlgorithm && { algorithm: onlyAlgorithm }) }
    : { algorithm, ...key };
  return chosen(
    { ...rest, ...keys, claims: toMap(claims), attributeClaims: toMap(draft.attributeClaims) },
    stored,
  );
}

export const sourcesOf = ({ backend, chain }: AuthDraft): SourceName[] =>
  backend === "chain" ? chain : [backend];

function section(
  name: SourceName,
  { sql, jwt, http }: AuthDraft,
  stored: MqttAuth,
): Partial<MqttAuth> {
  switch (name) {
    case "builtin":
      return {};
    case "jwt":
      return { jwt: jwtSource(jwt, stored.jwt) };
    case "http":
      return { http: chosen({ ...http, headers: toMap(http.headers) }, stored.http) };
    default:
      return { sql: chosen(sql, stored.sql) };
  }
}

/** The chosen sources from the draft; the others stay as they are stored. */
export function fromAuthDraft(draft: AuthDraft, stored: MqttAuth): MqttAuth {
  const { backend, chain } = draft;
  const sections = sourcesOf(draft).map((name) => section(name, draft, stored));
  return Object.assign({ ...stored, backend }, backend === "chain" && { chain }, ...sections);
}
