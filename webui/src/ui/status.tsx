// Small things that tell a state.

import type { ComponentChildren } from "preact";
import { t } from "../i18n";
import { formatDateTime, formatDuration, formatRelative, NO_VALUE } from "../lib/format";
import { Icon, type IconName } from "./icon";

export type Tone = "neutral" | "good" | "warn" | "bad" | "info";

interface Toned {
  tone?: Tone;
  children?: ComponentChildren;
}

const NOTICE_ICONS: Record<Tone, IconName> = {
  neutral: "info",
  info: "info",
  good: "done",
  warn: "alert",
  bad: "alert",
};

export function Badge({ tone = "neutral", dot, children }: Toned & { dot?: boolean }) {
  return <span class={`badge ${tone}${dot ? " dot" : ""}`}>{children}</span>;
}

export function Notice(props: Toned & { title?: string; action?: ComponentChildren }) {
  const { tone = "info" } = props;
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={NOTICE_ICONS[tone]} />
      <div class="notice-text">
        {props.title && <strong>{props.title}</strong>}
        {props.children && <div>{props.children}</div>}
      </div>
      {props.action}
    </div>
  );
}

interface StatProps {
  label: string;
  value: string;
  note?: string;
  href?: string;
}

export function Stat({ label, value, note, href }: StatProps) {
  const Tag = href ? "a" : "div";
  return (
    <Tag class="card stat" href={href}>
      <span class="muted small">{label}</span>
      <strong>{value}</strong>
      <span class="muted small">{note}</span>
    </Tag>
  );
}

/** A labelled bar; `share` runs from 0 to 1, and null draws it empty. Nearly full is bad, unless `harmless`. */
export function Meter(props: {
  label: string;
  text: string;
  share: number | null;
  harmless?: boolean;
}) {
  const share = Math.min(props.share ?? 0, 1);
  return (
    <div class="meter">
      <div class="row spread">
        <span>{props.label}</span>
        <span class="muted">{props.text}</span>
      </div>
      <div class="meter-track">
        <div
          class={share >= 0.9 && !props.harmless ? "bad" : undefined}
          style={{ width: `${share * 100}%` }}
        />
      </div>
    </div>
  );
}

export function Ago({ time }: { time: string | null | undefined }) {
  if (!time) return <span class="muted">{NO_VALUE}</span>;
  return (
    <time class="nowrap" dateTime={time} title={formatDateTime(time)}>
      {formatRelative(time)}
    </time>
  );
}

/** When something ends, in two units, since an operator plans by it. */
export function Until({ time }: { time: string }) {
  return (
    <time class="nowrap" dateTime={time} title={formatDateTime(time)}>
      {t("expiry.after", { time: formatDuration((Date.parse(time) - Date.now()) / 1000) })}
    </time>
  );
}
