// Sends a CSV file to a route that answers in server-sent events, which EventSource cannot POST to.

import { t } from "../i18n";
import { ApiError, readError, refreshSession, toApiError } from "./client";

export interface Progress {
  readonly done: number;
  readonly total: number;
}

interface Options {
  readonly signal: AbortSignal;
  readonly ifMatch?: string;
  readonly onProgress: (progress: Progress) => void;
}

async function* events(body: ReadableStream<BufferSource>): AsyncGenerator<[string, string]> {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (pending + read.value).split("\n\n");
    pending = blocks.pop() ?? "";
    for (const block of blocks) {
      const [, name, data] = /^event: (\w+)\ndata: (.*)/s.exec(block) ?? [];
      if (name && data) yield [name, data];
    }
  }
}

/** Fails with an ApiError only. */
export async function upload<T>(address: string, file: Blob, options: Options): Promise<T> {
  const headers = new Headers({ "Content-Type": "text/csv", Accept: "text/event-stream" });
  if (options.ifMatch) headers.set("If-Match", options.ifMatch);
  try {
    const response = await fetch(address, {
      method: "POST",
      signal: options.signal,
      headers,
      body: file,
    });
    if (response.status === 401) await refreshSession();
    if (!response.ok || !response.body) throw await readError(response);
    for await (const [name, data] of events(response.body)) {
      if (name === "done") return JSON.parse(data);
      if (name === "error") throw toApiError(JSON.parse(data).error);
      options.onProgress(JSON.parse(data));
    }
  } catch (error) {
    if (error instanceof ApiError) throw error;
  }
  throw new ApiError("unreachable", t("error.unreachable"));
}
