import type { ComponentChildren } from "preact";
import type { Resource } from "../api/resource";
import { t } from "../i18n";
import { Button } from "./button";
import { Empty } from "./layout";

export function Loading() {
  return (
    <div class="loading muted" aria-busy="true">
      {t("state.loading")}
    </div>
  );
}

interface LoadedProps<T> {
  resource: Resource<T>;
  /** Shown when the server says that there is no such thing. */
  missing?: ComponentChildren;
  children: (data: T) => ComponentChildren;
}

/** Shows a resource, or why it cannot be shown. */
export function Loaded<T>({ resource, missing, children }: LoadedProps<T>) {
  const { data, error } = resource;
  if (resource.brokerDown) {
    return <Empty icon="power" title={t("state.waiting")} text={t("state.waiting.text")} />;
  }
  if (error?.code === "not_found" && missing) return <>{missing}</>;
  // Through a fault that passes, the last answer stays, and with it any form that is open on it.
  const lasting = error?.code === "invalid_input" || error?.code === "not_found";
  if (data !== undefined && !lasting) return <>{children(data)}</>;
  if (!error) return <Loading />;
  return (
    <Empty icon="alert" title={t("state.failed")} text={error.message}>
      <Button icon="refresh" onClick={resource.reload}>
        {t("action.retry")}
      </Button>
    </Empty>
  );
}
