import { useEffect, useState } from "preact/hooks";
import { type ApiError, request, url } from "./client";
import type { Explanation, Question } from "./types";

const PAUSE_MS = 200;

export interface Trial {
  readonly explanation?: Explanation;
  readonly error?: ApiError;
}

/** What the broker would do, asked again whenever the question changes. No topic, no question. */
export function useExplanation(question: Question): Trial {
  const [trial, setTrial] = useState<Trial>({});
  const text = question.topic === "" ? null : JSON.stringify(question);

  useEffect(() => {
    if (text === null) {
      setTrial({});
      return undefined;
    }
    const abort = new AbortController();
    const timer = setTimeout(async () => {
      const answer = await request<Explanation>("POST", url("explain"), JSON.parse(text), {
        signal: abort.signal,
      }).then(
        (explanation) => ({ explanation }),
        (error: ApiError) => ({ error }),
      );
      if (!abort.signal.aborted) setTrial(answer);
    }, PAUSE_MS);
    return () => {
      clearTimeout(timer);
      abort.abort();
    };
  }, [text]);

  return trial;
}
