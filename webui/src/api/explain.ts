import { useEffect, useState } from "preact/hooks";
import { useStore } from "../lib/store";
import { type ApiError, request, url } from "./client";
import { brokerUp, LIVE_MS, useActive } from "./resource";
import type { Explanation, Question } from "./types";

const PAUSE_MS = 200;
const OUTAGES = ["unreachable", "unavailable"];

export interface Trial {
  readonly explanation?: Explanation;
  readonly error?: ApiError;
}

/**
 * What the broker would do, asked again whenever the question changes, and through an outage until
 * it answers. No topic, no question. The answer to an earlier question is never given.
 */
export function useExplanation(question: Question): Trial {
  const [last, setLast] = useState<{ text: string; trial: Trial } | null>(null);
  const text = question.topic === "" ? null : JSON.stringify(question);
  const up = useStore(brokerUp);
  const active = useActive();

  useEffect(() => {
    if (text === null || !active) return undefined;
    const abort = new AbortController();
    const { signal } = abort;
    const ask = async (): Promise<void> => {
      const trial: Trial = await request<Explanation>("POST", url("explain"), JSON.parse(text), {
        signal,
      }).then(
        (explanation) => ({ explanation }),
        (error: ApiError) => ({ error }),
      );
      if (signal.aborted) return;
      setLast({ text, trial });
      if (trial.error && OUTAGES.includes(trial.error.code)) timer = setTimeout(ask, LIVE_MS);
    };
    let timer = setTimeout(ask, PAUSE_MS);
    return () => {
      clearTimeout(timer);
      abort.abort();
    };
  }, [text, up, active]);

  return last?.text === text ? last.trial : {};
}
