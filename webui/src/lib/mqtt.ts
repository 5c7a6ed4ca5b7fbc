import type { AclRule, Group, User } from "../api/types";

export const OWN_BRANCH: AclRule = { filter: "$u/#", access: "readwrite", allow: true };

const SAMPLE_WORD = "test";

/** A name that would change a filter's shape matches no rule with $u. */
export const fitsInTopic = (username: string): boolean => !/^\$|[/+#]/.test(username);

type Rights = Pick<User, "username" | "acl"> & Partial<User>;

const VARIABLE = /\$[uc$]|\$\{[^}]*\}/g;

/** For a first try: the topic of the user's first write rule, with a client id that it may use. */
export function samplePublish(
  user: Rights,
  known: readonly Group[] = [],
): { topic: string; clientId?: string } {
  const own = (user.groups ?? []).flatMap((name) => known.filter((group) => group.name === name));
  const lists = [user, ...own];
  const fill = (part: string, clientId = SAMPLE_WORD): string => {
    const name = part.slice(2, -1).toLowerCase();
    const found = Object.entries(user.attributes ?? {}).find(([key]) => key.toLowerCase() === name);
    const fixed: Record<string, string> = { $u: user.username, $c: clientId, $$: "$", "$*": "*" };
    return fixed[part] ?? (part.startsWith("${") ? (found?.[1] ?? "") : SAMPLE_WORD);
  };
  const fits = (part: string): boolean =>
    part === "$$" || (fill(part) !== "" && fitsInTopic(fill(part)));
  const { filter } = [...lists.flatMap(({ acl }) => acl), OWN_BRANCH].find(
    (rule) =>
      rule.allow && rule.access !== "read" && (rule.filter.match(VARIABLE) ?? []).every(fits),
  ) ?? { filter: SAMPLE_WORD };

  const [pattern] = lists.flatMap(({ clientIds }) => clientIds ?? []);
  const clientId =
    pattern?.replace(/\$[u$*]|\$\{[^}]*\}|\*/g, (part) => fill(part)) ??
    (filter.match(VARIABLE)?.includes("$c") ? SAMPLE_WORD : undefined);
  return {
    topic: filter.replace(/\$[uc$]|\$\{[^}]*\}|[+#]/g, (part) => fill(part, clientId)),
    clientId,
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
