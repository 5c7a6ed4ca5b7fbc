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

// The address has changed by now, whether by a link or by Back, so it is put back while we ask.
addEventListener("hashchange", async ({ oldURL, newURL }) => {
  if (mayLeave) {
    history.replaceState(null, "", oldURL);
    if (!(await mayLeave())) return;
    history.replaceState(null, "", newURL);
  }
  route.set(read());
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
  history.replaceState(null, "", href(segments, { ...Object.fromEntries(query), ...changes }));
  route.set(read());
}

/** State that belongs in the address, such as a search. Absent reads as "". */
export function useParam(name: string): [string, (value: string) => void] {
  return [useStore(route).query.get(name) ?? "", (value) => setParams({ [name]: value })];
}
