// A form edits a draft, sends it, and shows the server's answer beside the field that it names.
// A failure never touches the draft.

import { type ComponentChildren, createContext } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError } from "../api/client";
import { Binding } from "../lib/binding";
import { Notice } from "./status";

export interface FormState<T> {
  readonly draft: Binding<T>;
  readonly error: ApiError | null;
  readonly busy: boolean;
  /** Runs a request on the form's behalf, unless one is running. */
  run(request: (value: T) => Promise<unknown>): Promise<void>;
  /** Replaces the draft and forgets the error. */
  reset(value: T): void;
}

export const FormError = createContext<ApiError | null>(null);

export function useForm<T>(initial: T): FormState<T> {
  const [value, setValue] = useState(initial);
  const [error, setError] = useState<ApiError | null>(null);
  const [busy, setBusy] = useState(false);
  const update = (change: (value: T) => T): void => {
    setValue(change);
    setError(null);
  };
  return {
    draft: new Binding(value, update),
    error,
    busy,
    reset: (next) => update(() => next),
    async run(request) {
      if (busy) return;
      setBusy(true);
      setError(null);
      try {
        await request(value);
      } catch (failure) {
        if (!(failure instanceof ApiError)) throw failure;
        setError(failure);
      } finally {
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
  children: ComponentChildren;
}

export function Form<T>({ form, onSubmit, footer, children }: FormProps<T>) {
  const element = useRef<HTMLFormElement>(null);
  const [unplaced, setUnplaced] = useState<ApiError | null>(null);

  useLayoutEffect(() => {
    const field = element.current?.querySelector<HTMLElement>("[aria-invalid=true]");
    field?.closest("details")?.setAttribute("open", "");
    field?.focus();
    setUnplaced(field ? null : form.error);
  }, [form.error]);

  useEffect(() => {
    if (unplaced)
      element.current?.querySelector(":scope > .notice.bad")?.scrollIntoView({ block: "center" });
  }, [unplaced]);

  const submit = (event: Event): void => {
    event.preventDefault();
    void form.run(onSubmit);
  };

  return (
    <form ref={element} class="stack" onSubmit={submit}>
      <FormError.Provider value={form.error}>{children}</FormError.Provider>
      {unplaced && <Notice tone="bad">{unplaced.message}</Notice>}
      {footer}
    </form>
  );
}
