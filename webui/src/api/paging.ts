import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { isReturning } from "../lib/router";
import type { Query } from "../lib/url";
import { url } from "./client";
import { type Resource, type Source, useResource } from "./resource";
import type { List } from "./types";

const PAGE_SIZE = 50;

/** The cursors of each list that was left on a later page, for a return to it. */
const leftAt = new Map<string, string[]>();

export interface Paged<T> extends Resource<List<T>> {
  /** From 0. */
  readonly page: number;
  readonly previous: (() => void) | null;
  readonly next: (() => void) | null;
  /** A search has found nothing yet, and is going on. */
  readonly searching: boolean;
  /** The ETag of an item as it is shown, by its name or id. */
  etagOf(key: string): string | undefined;
}

/** One page of a list at a time, however long the list. A new query starts at the first page. */
export function usePaged<T>(path: string | null, query: Query, source?: Source): Paged<T> {
  const list = url(path ?? "", query);
  const [trail, setTrail] = useState({
    list,
    cursors: (isReturning() && leftAt.get(list)) || [""],
  });
  const cursors = trail.list === list ? trail.cursors : [""];
  const resource = useResource<List<T>>(
    path && url(path, { limit: PAGE_SIZE, ...query, cursor: cursors.at(-1) }),
    source,
  );
  const { data } = resource;
  const earlier = cursors.slice(0, -1);
  const go = (to: string[]) => () => setTrail({ list, cursors: to });

  useLayoutEffect(() => {
    if (cursors.length > 1) leftAt.set(list, cursors);
    else leftAt.delete(list);
  }, [list, cursors.length]);

  // An empty page is no place to stay: a search goes on from it, and past the end we step back.
  useEffect(() => {
    if (data?.items.length !== 0) return;
    if (data.next !== null) go([...earlier, data.next])();
    else if (earlier.length > 0) go(earlier)();
  }, [data]);

  const onward = data?.next && data.next !== cursors.at(-1) ? data.next : null;
  return {
    ...resource,
    page: earlier.length,
    previous: earlier.length > 0 ? go(earlier) : null,
    next: onward === null ? null : go([...cursors, onward]),
    searching: data?.items.length === 0 && data.next !== null,
    etagOf: (key) => data?.etags?.[key],
  };
}
