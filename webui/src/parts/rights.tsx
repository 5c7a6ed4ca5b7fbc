// Rights in short, for a row of a list.

import type { AclRule } from "../api/types";
import { t } from "../i18n";
import { href } from "../lib/router";
import { Badge } from "../ui/status";

const SHOWN = 3;

function More({ total }: { total: number }) {
  return total > SHOWN ? <span class="muted small">+{total - SHOWN}</span> : null;
}

export function Rights({ acl, groups = [] }: { acl: AclRule[]; groups?: string[] }) {
  if (acl.length + groups.length === 0) return <span class="muted">{t("users.noRules")}</span>;
  return (
    <span class="row">
      {acl.slice(0, SHOWN).map(({ filter, access, allow }) => (
        <Badge key={`${filter} ${access}`} tone={allow ? "neutral" : "bad"}>
          {!allow && t("acl.deny")}
          <code>{filter}</code>
          {access !== "readwrite" && t(`acl.${access}`)}
        </Badge>
      ))}
      <More total={acl.length} />
      {groups.slice(0, SHOWN).map((name) => (
        <a key={name} class="badge info" href={href(["groups", name])}>
          {name}
        </a>
      ))}
      <More total={groups.length} />
    </span>
  );
}
