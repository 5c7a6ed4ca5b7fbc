import type { AclRule } from "../api/types";

export const OWN_BRANCH: AclRule = { filter: "$u/#", access: "readwrite", allow: true };

const SAMPLE_WORD = "test";

/** A name that would change a filter's shape matches no rule with $u. */
export const fitsInTopic = (username: string): boolean => !/^\$|[/+#]/.test(username);

/** For a first try: the topic of the user's first write rule, with the client id that it needs. */
export function samplePublish(
  username: string,
  acl: readonly AclRule[],
): { topic: string; clientId?: string } {
  const variables = (filter: string): string[] => filter.match(/\$[uc$]/g) ?? [];
  const { filter } = [...acl, OWN_BRANCH].find(
    (rule) =>
      rule.allow &&
      rule.access !== "read" &&
      (fitsInTopic(username) || !variables(rule.filter).includes("$u")),
  ) ?? { filter: SAMPLE_WORD };
  return {
    topic: filter.replace(/\$[uc$]|[+#]/g, (part) =>
      part === "$u" ? username : part === "$$" ? "$" : SAMPLE_WORD,
    ),
    clientId: variables(filter).includes("$c") ? SAMPLE_WORD : undefined,
  };
}

/** Of "10.0.0.1:1883" or "[::1]:1883". */
export function splitAddress(address: string): { host: string; port: string } {
  const [, host = address, port = ""] = /^\[?(.*?)\]?:(\d+)$/.exec(address) ?? [];
  return { host, port };
}

/** A leading wildcard does not cover a topic that starts with "$". */
export function filterMatches(filter: string, topic: string): boolean {
  if (topic.startsWith("$") && /^[+#]/.test(filter)) return false;
  const wanted = filter.split("/");
  const levels = topic.split("/");
  const open = wanted.at(-1) === "#";
  if (open) wanted.pop();
  const fits = open ? levels.length >= wanted.length : levels.length === wanted.length;
  return fits && wanted.every((level, index) => level === "+" || level === levels[index]);
}
