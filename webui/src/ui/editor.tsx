// Forms that know when there are unsaved changes, and protect them.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { useMay } from "../api/role";
import { t } from "../i18n";
import { sameJson } from "../lib/changes";
import { guardLeaving } from "../lib/router";
import { Button, LinkButton } from "./button";
import { confirm } from "./dialog";
import { Form, type FormState, useForm } from "./form";
import { NotAllowed } from "./sections";

const askToLeave = (): Promise<boolean> =>
  confirm({ title: t("form.leave.title"), text: t("form.leave.text"), action: t("form.leave") });

export interface Editor<T> extends FormState<T> {
  readonly saved: T;
  readonly dirty: boolean;
  /** Takes note of what the server holds now, and goes on from `draft`. */
  accept(saved: T, draft?: T): void;
}

export function useEditor<T>(initial: T): Editor<T> {
  const form = useForm(initial);
  const [saved, setSaved] = useState(initial);
  const dirty = !sameJson(saved, form.draft.value);

  useLayoutEffect(() => (dirty ? guardLeaving(askToLeave) : undefined), [dirty]);

  const accept = (stored: T, draft = stored): void => {
    setSaved(stored);
    form.reset(draft);
  };
  return { ...form, saved, dirty, accept };
}

/** Stays in view while there are unsaved changes. */
export function SaveBar({ dirty, children }: { dirty: boolean; children: ComponentChildren }) {
  return (
    <div class={dirty ? "save-bar row dirty" : "save-bar row"}>
      <span class="muted">{dirty && t("form.unsaved")}</span>
      {children}
    </div>
  );
}

export function CancelLink({ href }: { href: string }) {
  return (
    <LinkButton variant="quiet" href={href}>
      {t("action.cancel")}
    </LinkButton>
  );
}

interface CreateFormProps<T> {
  editor: Editor<T>;
  create: (value: T) => Promise<unknown>;
  /** The label of the button that submits. */
  action: string;
  cancelHref: string;
  children: ComponentChildren;
}

/** A page that makes something new. */
export function CreateForm<T>({ editor, create, action, ...props }: CreateFormProps<T>) {
  if (!useMay("admin")) return <NotAllowed />;
  const submit = async (value: T): Promise<void> => {
    await create(value);
    editor.accept(value);
  };
  const bar = (
    <SaveBar dirty={editor.dirty}>
      <CancelLink href={props.cancelHref} />
      <Button type="submit" variant="primary" busy={editor.busy}>
        {action}
      </Button>
    </SaveBar>
  );
  return (
    <Form form={editor} onSubmit={submit} footer={bar} once>
      {props.children}
    </Form>
  );
}

/** As the `ref` of a test's report, which would otherwise appear under the bar that holds Save. */
export const reveal = (element: HTMLElement | null): void =>
  element?.scrollIntoView({ block: "nearest" });
