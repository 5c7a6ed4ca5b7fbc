import type { AclRule } from "../api/types";

export const OWN_BRANCH: AclRule = { filter: "$u/#", access: "readwrite", allow: true };

/** A topic that the rules should let the user publish to, for a first try. */
export function sampleTopic(username: string, acl: readonly AclRule[]): string {
  const usable = acl.find(
    (rule) => rule.allow && rule.access !== "read" && !/\$c/.test(rule.filter),
  );
  return (usable ?? OWN_BRANCH).filter.replace(/\$u|\$\$|[+#]/g, (part) =>
    part === "$u" ? username : part === "$$" ? "$" : "test",
  );
}

/** Of "10.0.0.1:1883" or "[::1]:1883". */
export function splitAddress(address: string): { host: string; port: string } {
  const [, host = address, port = ""] = /^\[?(.*?)\]?:(\d+)$/.exec(address) ?? [];
  return { host, port };
}
