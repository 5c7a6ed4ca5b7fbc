// Reading from the API in components. Nothing is asked while the login has lapsed or the tab is
// hidden, and a repeat starts only after the last answer, so a slow server is never piled on.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { t } from "../i18n";
import { Store, useStore } from "../lib/store";
import { ApiError, isActive, requestTagged, session, type Tagged } from "./client";
import type { Stats } from "./types";

export const LIVE_MS = 2000;
/** After this long a server counts as unreachable, though its answer is still awaited. */
const OVERDUE_MS = 8000;

const visible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));

/** Kept fresh by the shell for every page. */
export const stats = new Store<Stats | undefined>(undefined);
export const brokerUp = new Store(true);
export const serverAnswers = new Store(true);

export const useActive = (): boolean => isActive(useStore(session));

/** Whether anyone is there to see an answer. */
export function useAttended(): boolean {
  const shown = useStore(visible);
  return useActive() && shown;
}

export interface Source {
  /** Repeats the request this long after each answer. */
  readonly everyMs?: number;
  /** The route asks brokerd: wait while that is down. */
  readonly broker?: boolean;
}

export const FROM_BROKER: Source = { everyMs: LIVE_MS, broker: true };

export interface Resource<T> {
  readonly address: string | null;
  /** The latest answer; it stays while that of a new address is awaited. */
  readonly data: T | undefined;
  readonly etag: string | undefined;
  readonly error: ApiError | undefined;
  readonly brokerDown: boolean;
  /** Asks again, after the answer that is awaited: giving that one up could starve the view. */
  reload(): void;
  /** Takes a version that was learnt elsewhere, such as from a save. An awaited answer may be older, and is dropped. */
  replace(version: Tagged<T>): void;
}

/** A null address asks nothing. */
export function useResource<T>(address: string | null, source: Source = {}): Resource<T> {
  const { everyMs } = source;
  const [answer, setAnswer] = useState<{ data?: T; etag?: string; error?: ApiError }>({});
  const askAgain = useRef<(() => void) | null>(null);
  const replacements = useRef(0);
  const brokerDown = !useStore(brokerUp) && source.broker === true;
  const wanted = useAttended() && !brokerDown;

  useEffect(() => {
    if (address === null || !wanted) return undefined;
    const abort = new AbortController();
    let timer: number | undefined;
    let awaiting = false;
    let outdated = false;
    const ask = async (): Promise<void> => {
      outdated = awaiting;
      if (awaiting) return;
      clearTimeout(timer);
      awaiting = true;
      const replaced = replacements.current;
      timer = window.setTimeout(() => {
        setAnswer((last) => ({ ...last, error: new ApiError("unreachable", t("error.overdue")) }));
      }, OVERDUE_MS);
      const news = await requestTagged<T>("GET", address, undefined, { signal: abort.signal }).then(
        (tagged) => ({ ...tagged, error: undefined }),
        (error: ApiError) => ({ error }),
      );
      if (abort.signal.aborted) return;
      clearTimeout(timer);
      awaiting = false;
      if (replaced === replacements.current) setAnswer((last) => ({ ...last, ...news }));
      if (outdated) void ask();
      else if (everyMs && news.error?.code !== "not_found") timer = window.setTimeout(ask, everyMs);
    };
    askAgain.current = ask;
    void ask();
    return () => {
      askAgain.current = null;
      abort.abort();
      clearTimeout(timer);
    };
  }, [address, wanted, everyMs]);

  // What brokerd said before it went down does not hold any more.
  useLayoutEffect(() => {
    if (brokerDown) setAnswer({});
  }, [brokerDown]);

  const reload = (): void => askAgain.current?.();
  const replace = (version: Tagged<T>): void => {
    replacements.current++;
    setAnswer(version);
  };
  const { data, etag, error } = answer;
  return { address, data, etag, error, brokerDown, reload, replace };
}
