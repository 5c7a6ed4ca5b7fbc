// A view's address is the fragment, "#/clients/sensor-1?state=offline". The server never sees it,
// so every view survives a reload under any sub-path with no rewriting.

import { Store, useStore } from "./store";
import { type Query, queryString } from "./url";

export interface Route {
  readonly segments: readonly string[];
  readonly query: URLSearchParams;
}

function read(): Route {
  const [, path = "", query] = /^#?\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  try {
    return { segments: path.split("/").map(decodeURIComponent), query: new URLSearchParams(query) };
  } catch {
    // A mistyped escape: the undecoded text is the name of no view.
    return { segments: [path], query: new URLSearchParams() };
  }
}

export const route = new Store(read());

let mayLeave: (() => Promise<boolean>) | null = null;
let previous = route.value;
let returning = false;

/** The state of each history entry that has been shown; a new entry has none. */
const VISITED = "visited";
const setAddress = (address: string): void => history.replaceState(VISITED, "", address);
setAddress(location.href);

// The address has changed by now, whether by a link or by Back, so it is put back while we ask.
addEventListener("hashchange", async ({ oldURL, newURL }) => {
  const visited = history.state === VISITED;
  if (mayLeave) {
    setAddress(oldURL);
    if (!(await mayLeave())) return;
  }
  setAddress(newURL);
  const next = read();
  previous = route.value;
  returning = visited || href(previous.segments).startsWith(`${href(next.segments)}/`);
  route.set(next);
});
addEventListener("beforeunload", (event) => {
  if (mayLeave) event.preventDefault();
});

/** Makes leaving the view wait for `ask` to agree, until the returned function is called. */
export function guardLeaving(ask: () => Promise<boolean>): () => void {
  mayLeave = ask;
  return () => {
    mayLeave = null;
  };
}

/** For leaving the view by other means than its address. */
export const agreesToLeave = async (): Promise<boolean> => mayLeave?.() ?? true;

/** The view was reached by Back or Forward, or from one of its items. */
export const isReturning = (): boolean => returning;

/** The address of a list, with the search that it had if the user has just come from there. */
export function hrefBack(segments: readonly string[]): string {
  const cameFromThere = href(previous.segments) === href(segments);
  return href(segments, cameFromThere ? Object.fromEntries(previous.query) : {});
}

export function href(segments: readonly string[], query: Query = {}): string {
  return `#/${segments.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

/** Leaves a view whose work is over, as after saving or deleting, so no guard is asked. */
export function navigate(target: string): void {
  mayLeave = null;
  location.hash = target;
}

/** Changes parameters of the present view, without adding to the history. */
export function setParams(changes: Query): void {
  const { segments, query } = route.value;
  setAddress(href(segments, { ...Object.fromEntries(query), ...changes }));
  route.set(read());
}

/** State that belongs in the address, such as a search. Absent reads as "". */
export function useParam(name: string): [string, (value: string) => void] {
  return [useStore(route).query.get(name) ?? "", (value) => setParams({ [name]: value })];
}
