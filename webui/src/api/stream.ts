import { useEffect, useRef, useState } from "preact/hooks";
import { useStore } from "../lib/store";
import { url } from "./client";
import { brokerUp, serverAnswers, useActive } from "./resource";
import type { Message } from "./types";

const RETRY_MS = 2000;
const PAINT_MS = 250;

interface Listener {
  /** By event name; "message" for the unnamed ones. Data arrives unparsed. */
  readonly events: Readonly<Record<string, (data: string) => void>>;
  /** Called at each connection: what was sent before it has been missed. */
  readonly opened?: () => void;
  /** Called after a burst of events, at most once in `settleMs`, however fast they come. */
  readonly settle: () => void;
  readonly settleMs: number;
}

/** Follows server-sent events while the address is not null. Returns whether it is connected. */
export function useStream(address: string | null, listener: Listener): boolean {
  const latest = useRef(listener);
  latest.current = listener;
  const [open, setOpen] = useState(false);
  const active = useActive();

  useEffect(() => {
    if (address === null || !active) return undefined;
    let source: EventSource;
    let retry: number | undefined;
    let pending: number | undefined;
    const touch = (): void => {
      pending ??= window.setTimeout(() => {
        pending = undefined;
        latest.current.settle();
      }, latest.current.settleMs);
    };
    const connect = (): void => {
      source = new EventSource(address);
      source.onopen = () => {
        latest.current.opened?.();
        setOpen(true);
        touch();
      };
      // The browser's own retry gives up for good at the first answer that is not 200.
      source.onerror = () => {
        source.close();
        setOpen(false);
        retry = window.setTimeout(connect, RETRY_MS);
      };
      for (const name of Object.keys(latest.current.events)) {
        source.addEventListener(name, ({ data }) => {
          latest.current.events[name]?.(data);
          touch();
        });
      }
    };
    connect();
    return () => {
      source.close();
      clearTimeout(retry);
      clearTimeout(pending);
      setOpen(false);
    };
  }, [address, active]);

  // A server that hangs keeps its streams open.
  return useStore(serverAnswers) && open;
}

/** Collects live messages outside the component tree. */
export interface Collector {
  add(message: Message): void;
  /** The server left this many out. */
  skip(count: number): void;
  /** The stream begins, or goes on after a gap. */
  resume?(): void;
}

/** Feeds a collector while the filter is not null, and repaints the caller a few times a second. */
export function useWatch(filter: string | null, maxPayload: number, collector: Collector): boolean {
  const [, repaint] = useState({});
  const up = useStore(brokerUp);
  return useStream(filter !== null && up ? url("watch", { filter, maxPayload }) : null, {
    events: {
      message: (data) => collector.add(JSON.parse(data)),
      skipped: (data) => collector.skip(JSON.parse(data).count),
    },
    opened: () => collector.resume?.(),
    settle: () => repaint({}),
    settleMs: PAINT_MS,
  });
}
