import type { Token } from "../api/types";
import { t } from "../i18n";
import type { Binding } from "../lib/binding";
import { SelectField } from "../ui/fields";
import { Badge } from "../ui/status";

type AnyRole = Token["role"];

export function RoleField<R extends AnyRole>(props: { bind: Binding<R>; roles: readonly R[] }) {
  const chosen: AnyRole = props.bind.value;
  return (
    <SelectField
      bind={props.bind}
      label={t("label.role")}
      hint={t(`role.${chosen}.hint`)}
      options={props.roles.map((role) => [role, roleName(role)])}
    />
  );
}

const roleName = (role: AnyRole): string => t(`role.${role}`);

export function RoleBadge({ of }: { of: AnyRole }) {
  return <Badge tone={of === "admin" ? "info" : "neutral"}>{roleName(of)}</Badge>;
}
