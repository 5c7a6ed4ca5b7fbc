import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { t } from "../i18n";
import { route } from "../lib/router";
import { Store, useStore } from "../lib/store";
import { Button, IconButton } from "./button";
import { dropSecondClick } from "./double-click";
import { Form, type FormState, useForm } from "./form";

/** Copy comes before Done, so that a second Enter does not close a secret that is shown once. */
const FIRST_FOCUS = "input, select, textarea, .copyable button, .dialog-foot button";

/** Opens a <dialog> for as long as it is mounted. The browser traps the focus and gives it back. */
export function useModal() {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>(FIRST_FOCUS)?.focus();
    return () => dialog?.close();
  }, []);
  return element;
}

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, onClose, children }: DialogProps) {
  const id = useId();
  return (
    <dialog
      ref={useModal()}
      class="dialog"
      aria-labelledby={id}
      onCancel={onClose}
      onClickCapture={dropSecondClick}
    >
      <div class="dialog-head">
        <h2 id={id}>{title}</h2>
        <IconButton icon="close" label={t("action.close")} onClick={onClose} />
      </div>
      <div class="stack">{children}</div>
    </dialog>
  );
}

export function DoneButton({ onClick }: { onClick: () => void }) {
  return (
    <div class="dialog-foot row">
      <Button variant="primary" onClick={onClick}>
        {t("action.done")}
      </Button>
    </div>
  );
}

interface FormDialogProps<T> extends DialogProps {
  form: FormState<T>;
  /** The label of the button that submits. */
  action: string;
  destructive?: boolean;
  onSubmit: (value: T) => Promise<unknown>;
}

export function FormDialog<T>(props: FormDialogProps<T>) {
  const footer = (
    <div class="dialog-foot row">
      <Button onClick={props.onClose}>{t("action.cancel")}</Button>
      <Button
        type="submit"
        variant={props.destructive ? "destructive" : "primary"}
        busy={props.form.busy}
      >
        {props.action}
      </Button>
    </div>
  );
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <Form form={props.form} onSubmit={props.onSubmit} footer={footer} once>
        {props.children}
      </Form>
    </Dialog>
  );
}

interface Question {
  readonly title: string;
  readonly text: string;
  /** The label of the button that goes ahead. */
  readonly action: string;
  /** Runs while the dialog is open, so that a failure is shown in it. */
  readonly run?: () => Promise<unknown>;
}

const asked = new Store<(Question & { answer: (done: boolean) => void }) | null>(null);
route.subscribe(() => asked.value?.answer(false));

/** Asks before something destructive. Resolves to whether it was agreed to and done. */
export function confirm(question: Question): Promise<boolean> {
  return new Promise((resolve) => {
    const answer = (done: boolean): void => {
      asked.set(null);
      resolve(done);
    };
    asked.set({ ...question, answer });
  });
}

function Confirmation({ title, text, action, run, answer }: NonNullable<typeof asked.value>) {
  const proceed = async (): Promise<void> => {
    await run?.();
    answer(true);
  };
  return (
    <FormDialog
      form={useForm(null)}
      title={title}
      action={action}
      destructive
      onSubmit={proceed}
      onClose={() => answer(false)}
    >
      <p>{text}</p>
    </FormDialog>
  );
}

export function ConfirmHost() {
  const question = useStore(asked);
  return question && <Confirmation {...question} />;
}
