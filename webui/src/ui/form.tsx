// A form edits a draft, sends it, and shows the server's answer beside the field that it names.
// A failure never touches the draft.

import { type ComponentChildren, createContext } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError } from "../api/client";
import { t } from "../i18n";
import { Binding } from "../lib/binding";
import { type Captions, FormCaptions, placeName } from "./conflict";
import { Notice } from "./status";

export interface FormState<T> {
  readonly draft: Binding<T>;
  readonly error: ApiError | null;
  readonly busy: boolean;
  /** Of every field that it has shown, now or earlier. */
  readonly captions: Captions;
  /** Runs a request on the form's behalf, unless one is running. */
  run(request: (value: T) => Promise<unknown>): Promise<void>;
  /** Replaces the draft and forgets the error. */
  reset(value: T): void;
  /** The draft as it is now, with whatever was typed while a request ran. */
  current(): T;
}

export const FormError = createContext<ApiError | null>(null);

export function useForm<T>(initial: T): FormState<T> {
  const [value, setValue] = useState(initial);
  // State reaches a handler only with the next render, and a second press can come before that.
  const now = useRef({ value, busy: false }).current;
  const [error, setError] = useState<ApiError | null>(null);
  const [busy, setBusy] = useState(false);
  const captions = useRef<Captions>(new Map()).current;
  const update = (change: (value: T) => T): void => {
    now.value = change(now.value);
    setValue(now.value);
    setError(null);
  };
  return {
    draft: new Binding(value, update),
    error,
    busy,
    captions,
    reset: (next) => update(() => next),
    current: () => now.value,
    async run(request) {
      if (now.busy) return;
      now.busy = true;
      setBusy(true);
      setError(null);
      try {
        await request(now.value);
      } catch (failure) {
        if (!(failure instanceof ApiError)) throw failure;
        setError(failure);
      } finally {
        now.busy = false;
        setBusy(false);
      }
    },
  };
}

interface FormProps<T> {
  form: FormState<T>;
  onSubmit: (value: T) => Promise<unknown>;
  /** The buttons, which come after an error that names no field. */
  footer?: ComponentChildren;
  /** Success closes or empties the form, so nothing can be typed into it while it is sent. */
  once?: boolean;
  children: ComponentChildren;
}

/** A path that the form never had a field for is one in a file, and is shown as it is. */
function unplacedText({ field, problem, message }: ApiError, captions: Captions): string {
  const name = placeName(field, captions);
  return name ? t("form.hiddenField", { name, problem }) : message;
}

export function Form<T>({ form, onSubmit, footer, once, children }: FormProps<T>) {
  const element = useRef<HTMLFormElement>(null);
  const lastFocused = useRef<Element | null>(null);
  const [unplaced, setUnplaced] = useState<ApiError | null>(null);

  useLayoutEffect(() => {
    const field = element.current?.querySelector<HTMLElement>("[aria-invalid=true]");
    field?.closest("details")?.setAttribute("open", "");
    const focused = field ?? (form.error && once && lastFocused.current);
    if (focused instanceof HTMLElement) focused.focus();
    setUnplaced(field ? null : form.error);
  }, [form.error]);

  useEffect(() => {
    if (unplaced)
      element.current?.querySelector(":scope > .notice.bad")?.scrollIntoView({ block: "center" });
  }, [unplaced]);

  const submit = (event: Event): void => {
    event.preventDefault();
    if (!form.busy) lastFocused.current = document.activeElement;
    void form.run(onSubmit);
  };

  return (
    <form ref={element} class="stack" onSubmit={submit}>
      <fieldset class="stack" disabled={once && form.busy}>
        <FormError.Provider value={form.error}>
          <FormCaptions.Provider value={form.captions}>{children}</FormCaptions.Provider>
        </FormError.Provider>
      </fieldset>
      {unplaced && <Notice tone="bad">{unplacedText(unplaced, form.captions)}</Notice>}
      {footer}
    </form>
  );
}
