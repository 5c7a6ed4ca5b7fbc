import type { ComponentChildren } from "preact";
import { Icon, type IconName } from "./icon";

interface Look {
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

export function Button({ variant = "plain", icon, busy, children, type, ...rest }: ButtonProps) {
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

export function LinkButton({ variant = "plain", icon, children, ...rest }: LinkButtonProps) {
  return (
    <a class={`button ${variant}`} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </a>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  disabled?: boolean;
  "aria-expanded"?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, ...rest }: IconButtonProps) {
  return (
    <button type="button" class="button quiet square" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
