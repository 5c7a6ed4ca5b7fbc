// Requests to the REST API, and what their answers tell about the login.

import { errorText, t } from "../i18n";
import { Store } from "../lib/store";
import { type Query, queryString } from "../lib/url";
import type { Session } from "./types";

export class ApiError extends Error {
  constructor(
    readonly code: string,
    /** What is wrong, in the user's language where there are words for it. */
    readonly problem: string,
    /** The field that it is about, such as "acl[2].filter"; "" for none. */
    readonly field = "",
    readonly reason = code,
  ) {
    super(field ? `${field}: ${problem}` : problem);
  }
}

/** A fault that the dashboard finds itself, shown like one of the server's. */
export function invalid(field: string, problem: string): ApiError {
  return new ApiError("invalid_input", problem, field);
}

/** Null until the server has been asked. */
export const session = new Store<Session | null>(null);

export const isActive = (state: Session | null): boolean =>
  state?.authenticated === true && !state.passwordChangeRequired;

export async function refreshSession(): Promise<void> {
  session.set(await request<Session>("GET", "api/session"));
}

/** A route's address, relative to the page: `url(["users", name])`. */
export function url(segments: string | readonly string[], query: Query = {}): string {
  const path = typeof segments === "string" ? segments : segments.map(encodeURIComponent).join("/");
  return `api/${path}${queryString(query)}`;
}

interface ErrorBody {
  code: string;
  problem: string;
  field: string;
  reason: string;
  values: Record<string, string>;
}

export function toApiError({ code, problem, field, reason, values }: ErrorBody): ApiError {
  const text = errorText(reason, values) ?? problem;
  if (!values.row) return new ApiError(code, text, field, reason);
  // The field is then a column of the file, and none of the form's.
  const inRow = { row: values.row, problem: field ? `${field}: ${text}` : text };
  return new ApiError(code, t("error.row", inRow), "", reason);
}

export async function readError(response: Response): Promise<ApiError> {
  if (response.status === 412) return new ApiError("changed", t("error.changed"));
  // A proxy in between answers in words of its own, not in JSON.
  const body = await response.json().catch(() => null);
  if (!body?.error?.reason)
    return new ApiError("unreachable", t("error.status", { status: response.status }));
  return toApiError(body.error);
}

/** The login has lapsed, or its role is no longer what we took it for. */
const SESSION_CHANGED = ["unauthorized", "password_change_required", "read_only", "forbidden"];

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

interface Options {
  readonly signal?: AbortSignal;
  /** The ETag of what the user saw. If that has changed since, the request fails as "changed". */
  readonly ifMatch?: string;
}

export interface Tagged<T> {
  readonly data: T;
  readonly etag: string | undefined;
}

/** Fails with an ApiError only. A Blob is sent as it is, any other body as JSON. */
export async function requestTagged<T>(
  method: Method,
  address: string,
  body?: unknown,
  { signal, ifMatch }: Options = {},
): Promise<Tagged<T>> {
  // A browser resolves a segment of "." or ".." however it is escaped, and would ask another route.
  if (/^[^?]*\/\.\.?(\?|$)/.test(address)) throw new ApiError("invalid_input", t("error.dots"));
  const headers = new Headers();
  if (body !== undefined) headers.set("Content-Type", "application/json");
  if (ifMatch) headers.set("If-Match", ifMatch);
  let error: ApiError;
  try {
    const response = await fetch(address, {
      method,
      signal,
      headers,
      body: body instanceof Blob ? body : JSON.stringify(body),
    });
    if (response.ok) {
      const data = response.status === 204 ? undefined : await response.json();
      return { data, etag: response.headers.get("ETag") ?? undefined };
    }
    error = await readError(response);
  } catch {
    throw new ApiError("unreachable", t("error.unreachable"));
  }
  if (SESSION_CHANGED.includes(error.code) && isActive(session.value)) await refreshSession();
  throw error;
}

export async function request<T>(...what: Parameters<typeof requestTagged>): Promise<T> {
  return (await requestTagged<T>(...what)).data;
}
