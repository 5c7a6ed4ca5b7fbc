// Forms over something stored: they know when there are unsaved changes, and protect them.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { t } from "../i18n";
import { sameJson } from "../lib/binding";
import { guardLeaving } from "../lib/router";
import { Button } from "./button";
import { confirm } from "./dialog";
import { Form, type FormState, useForm } from "./form";
import { toast } from "./toast";

const askToLeave = (): Promise<boolean> =>
  confirm({ title: t("form.leave.title"), text: t("form.leave.text"), action: t("form.leave") });

export interface Editor<T> extends FormState<T> {
  readonly saved: T;
  readonly dirty: boolean;
  accept(stored: T): void;
}

export function useEditor<T>(initial: T): Editor<T> {
  const form = useForm(initial);
  const [saved, setSaved] = useState(initial);
  const dirty = !sameJson(saved, form.draft.value);

  useLayoutEffect(() => (dirty ? guardLeaving(askToLeave) : undefined), [dirty]);

  const accept = (stored: T): void => {
    setSaved(stored);
    form.reset(stored);
  };
  return { ...form, saved, dirty, accept };
}

interface EditorFormProps<T> {
  editor: Editor<T>;
  /** Resolves to what the server now holds, or to null if the user thought better of it. */
  save: (value: T) => Promise<T | null>;
  /** Further buttons, before Save. */
  actions?: ComponentChildren;
  children: ComponentChildren;
}

/** A form with a bar that stays in view while there are unsaved changes. */
export function EditorForm<T>({ editor, save, actions, children }: EditorFormProps<T>) {
  const submit = async (value: T): Promise<void> => {
    const stored = editor.dirty ? await save(value) : null;
    if (stored === null) return;
    editor.accept(stored);
    toast(t("form.saved"));
  };
  const bar = (
    <div class={editor.dirty ? "save-bar row dirty" : "save-bar row"}>
      <span class="muted">{editor.dirty && t("form.unsaved")}</span>
      {editor.dirty && (
        <Button variant="quiet" onClick={() => editor.reset(editor.saved)}>
          {t("action.discard")}
        </Button>
      )}
      {actions}
      <Button type="submit" variant="primary" busy={editor.busy} disabled={!editor.dirty}>
        {t("action.save")}
      </Button>
    </div>
  );
  return (
    <Form form={editor} onSubmit={submit} footer={bar}>
      {children}
    </Form>
  );
}
