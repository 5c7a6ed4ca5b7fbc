import type { ComponentChildren } from "preact";
import { useMay } from "../api/role";
import type { Role } from "../api/types";
import { Icon, type IconName } from "./icon";

interface Guarded {
  /** Lesser roles do not see it. */
  needs?: Role;
}

interface Look extends Guarded {
  variant?: "primary" | "plain" | "quiet" | "danger" | "destructive";
  icon?: IconName;
  children: ComponentChildren;
}

interface ButtonProps extends Look {
  type?: "button" | "submit";
  /** At work. Unlike `disabled` it keeps the focus; whoever sets it ignores further presses. */
  busy?: boolean;
  disabled?: boolean;
  onClick?: () => void;
}

export function Button(props: ButtonProps) {
  const { variant = "plain", icon, busy, children, type, needs, ...rest } = props;
  if (!useMay(needs)) return null;
  return (
    <button type={type ?? "button"} class={`button ${variant}`} aria-busy={busy} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

interface LinkButtonProps extends Look {
  href: string;
  download?: string;
}

export function LinkButton({ variant = "plain", icon, children, needs, ...rest }: LinkButtonProps) {
  if (!useMay(needs)) return null;
  return (
    <a class={`button ${variant}`} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </a>
  );
}

interface IconButtonProps extends Guarded {
  icon: IconName;
  label: string;
  disabled?: boolean;
  "aria-expanded"?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, needs, ...rest }: IconButtonProps) {
  if (!useMay(needs)) return null;
  return (
    <button type="button" class="button quiet square" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
