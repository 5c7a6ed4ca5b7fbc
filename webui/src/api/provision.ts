// What the provision files declare. The server refuses to change it; this only tells people first.

import { useLayoutEffect } from "preact/hooks";
import { Store, useStore } from "../lib/store";
import { url } from "./client";
import { useResource } from "./resource";

/** Names by part, such as "users" or "settings.broker". "*" is the whole part. */
type Declared = Record<string, string[]>;

const EVERY_MS = 10_000;
const declared = new Store(new Map<string, Set<string>>());

/** For the shell, which keeps this fresh for every page. */
export function useProvisionSource(): void {
  const { data } = useResource<{ declared: Declared }>(url("provision"), { everyMs: EVERY_MS });
  useLayoutEffect(() => {
    const parts = Object.entries(data?.declared ?? {});
    declared.set(new Map(parts.map(([part, names]) => [part, new Set(names)])));
  }, [data]);
}

/** Tells by its address, such as "api/users/x" or "api/rules/limits", whether a thing is declared. */
export function useProvisioned(): (address: string) => boolean {
  const parts = useStore(declared);
  return (address) => {
    const [, kind = "", name = ""] = (address.split("?")[0] ?? "").split("/");
    if (kind === "rules") return parts.has(`rules.${name}`);
    if (kind === "settings") return name === "auth" && parts.has("mqttAuth");
    return parts.get(kind)?.has(decodeURIComponent(name)) ?? false;
  };
}

/** The same for a place in the settings' forms, such as "broker.maxConnections". */
export function useProvisionedSetting(path: string): boolean {
  const [group, key = ""] = path.split(/[.[]/);
  return useStore(declared).get(`settings.${group}`)?.has(key) ?? false;
}
