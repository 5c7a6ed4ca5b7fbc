// The frames that pages are made of.

import type { ComponentChildren } from "preact";
import { useEffect, useId } from "preact/hooks";
import { t } from "../i18n";
import { Icon, type IconName } from "./icon";

export interface Link {
  href: string;
  label: string;
}

interface Frame {
  description?: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · ${t("product")}`;
  }, [title]);
}

export function Page(props: Frame & { title: string; back?: Link; status?: ComponentChildren }) {
  useTitle(props.title);
  return (
    <div class="page stack">
      <div class="page-head">
        <div>
          {props.back && (
            <a class="back" href={props.back.href}>
              <Icon name="left" />
              {props.back.label}
            </a>
          )}
          <div class="row">
            <h1>{props.title}</h1>
            {props.status}
          </div>
          {props.description && <p class="muted">{props.description}</p>}
        </div>
        {props.actions && <div class="row">{props.actions}</div>}
      </div>
      {props.children}
    </div>
  );
}

/** `flush` lets a list run to the edges; `beside` puts the heading to the left, given room. */
export function Card(props: Frame & { title?: string; flush?: boolean; beside?: boolean }) {
  const id = useId();
  return (
    <section class={props.beside ? "card beside" : "card"} aria-labelledby={props.title && id}>
      {props.title && (
        <div class="card-head">
          <div>
            <h2 id={id}>{props.title}</h2>
            {props.description && <p class="muted small">{props.description}</p>}
          </div>
          {props.actions && <div class="row">{props.actions}</div>}
        </div>
      )}
      <div class={props.flush ? "card-flush" : "card-body stack"}>{props.children}</div>
    </section>
  );
}

export function Toolbar({ children }: { children: ComponentChildren }) {
  return <div class="toolbar row">{children}</div>;
}

interface EmptyProps {
  icon: IconName;
  title: string;
  text?: string;
  children?: ComponentChildren;
}

export function Empty({ icon, title, text, children }: EmptyProps) {
  return (
    <div class="empty">
      <span class="empty-mark">
        <Icon name={icon} />
      </span>
      <strong>{title}</strong>
      {text && <p class="muted">{text}</p>}
      {children}
    </div>
  );
}

export type Fact = readonly [label: string, value: ComponentChildren];

/** Labelled values. A fact whose value is absent or "" is left out. */
export function Facts({ facts }: { facts: readonly Fact[] }) {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => (value ?? "") !== "")
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
