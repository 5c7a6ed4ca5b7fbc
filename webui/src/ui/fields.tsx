// Inputs, each bound to a place in a form's draft.

import type { ComponentChildren } from "preact";
import { useContext, useId, useState } from "preact/hooks";
import { useProvisionedSetting } from "../api/provision";
import { t } from "../i18n";
import type { Binding } from "../lib/binding";
import { trim } from "../lib/text";
import { useCaption } from "./conflict";
import { FormError } from "./form";

export interface FieldProps<T> {
  bind: Binding<T>;
  label: string;
  hint?: string;
  /** Takes a whole row of a `Fields` grid, or the spare room in a list's row. */
  wide?: boolean;
  disabled?: boolean;
}

interface ControlProps {
  id: string;
  disabled?: boolean;
  "aria-invalid"?: true;
  "aria-describedby"?: string;
}

interface FrameProps<T> extends FieldProps<T> {
  kind?: "check";
  options?: readonly Option<T>[];
  children: (control: ControlProps) => ComponentChildren;
}

/** The label, hint and error around any control. */
export function Field<T>(props: FrameProps<T>) {
  const { bind, label, hint, wide, disabled, kind, options, children } = props;
  useCaption(bind.path, { label, options });
  const id = useId();
  const error = useContext(FormError);
  const problem = error && bind.isNamedBy(error.field) ? error.problem : "";
  const provisioned = useProvisionedSetting(bind.path);
  // The items of a list share the note of the list.
  const marked = provisioned && !bind.path.includes("[");
  const note = problem || (marked ? t("provision.hint") : hint);
  return (
    <div class={["field", kind, wide && "wide"].filter(Boolean).join(" ")}>
      <label for={id}>{label}</label>
      {children({
        id,
        disabled: disabled || provisioned,
        "aria-invalid": problem ? true : undefined,
        "aria-describedby": note ? `${id}-note` : undefined,
      })}
      {note && (
        <p id={`${id}-note`} class={problem ? "field-error" : "field-hint"}>
          {note}
        </p>
      )}
    </div>
  );
}

export function Fields({ children }: { children: ComponentChildren }) {
  return <div class="fields">{children}</div>;
}

/** Fields that few need, folded away. */
export function Folded({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <details class="folded">
      <summary>{title}</summary>
      <div class="stack">{children}</div>
    </details>
  );
}

interface TextProps extends FieldProps<string> {
  type?: "password" | "datetime-local";
  autoComplete?: "username" | "current-password" | "new-password";
  placeholder?: string;
  mono?: boolean;
  /** The id of a datalist. */
  suggestions?: string;
  /** Makes it a text area. */
  rows?: number;
  /** White space at its ends counts, as it does in a password and in a text area. */
  verbatim?: boolean;
}

/** What is typed or pasted reaches the draft trimmed. A value that is not touched stays as it is. */
export function TextField(props: TextProps) {
  const { type, autoComplete, placeholder, mono, suggestions, rows, verbatim, ...field } = props;
  const text = useTyped(
    field.bind,
    String,
    verbatim || rows || type === "password" ? String : trim,
  );
  const shared = {
    class: mono ? "input mono" : "input",
    value: text.value,
    placeholder,
    spellcheck: false,
    autocapitalize: "off" as const,
    // "off" does not stop a browser from filling a device's password with the administrator's.
    autoComplete: autoComplete ?? (type === "password" ? "new-password" : "off"),
    onInput: (event: { currentTarget: { value: string } }) => text.set(event.currentTarget.value),
  };
  return (
    <Field {...field}>
      {(control) =>
        rows ? (
          <textarea rows={rows} {...shared} {...control} />
        ) : (
          <input type={type} list={suggestions} {...shared} {...control} />
        )
      }
    </Field>
  );
}

/** Keeps what was typed for as long as it still means the value: "1." and "" stay as they are. */
function useTyped<T>(
  bind: Binding<T>,
  show: (value: T) => string,
  read: (text: string) => T,
): Binding<string> {
  const [typed, setTyped] = useState(show(bind.value));
  return bind.as(
    (value) => (show(read(typed)) === show(value) ? typed : show(value)),
    (text) => {
      setTyped(text);
      return read(text);
    },
  );
}

/** The browser refuses to submit one that is empty or not a number; ranges are the server's. */
interface NumberInputProps extends ControlProps {
  text: Binding<string>;
  suffix?: string;
  /** Without one, a number is required. */
  placeholder?: string;
}

function NumberInput({ text, suffix, ...control }: NumberInputProps) {
  return (
    <div class="suffixed">
      <input
        class="input"
        type="number"
        step="any"
        required={!control.placeholder}
        value={text.value}
        onInput={(event) => text.set(event.currentTarget.value)}
        {...control}
      />
      {suffix && <span>{suffix}</span>}
    </div>
  );
}

export function NumberField({ suffix, ...field }: FieldProps<number> & { suffix?: string }) {
  const text = useTyped(field.bind, String, Number);
  return (
    <Field {...field}>
      {(control) => <NumberInput text={text} suffix={suffix} {...control} />}
    </Field>
  );
}

/** A number that the broker works out when the field is left empty. */
export function OptionalNumberField({
  suffix,
  placeholder,
  ...field
}: FieldProps<number | null> & { suffix?: string; placeholder: string }) {
  const text = useTyped(
    field.bind,
    (value) => String(value ?? ""),
    (typed) => (typed === "" ? null : Number(typed)),
  );
  return (
    <Field {...field}>
      {(control) => (
        <NumberInput text={text} suffix={suffix} {...control} placeholder={placeholder} />
      )}
    </Field>
  );
}

/** A list of short texts, typed with commas or blanks between them. */
export function WordsField({ bind, ...field }: FieldProps<string[]> & { placeholder?: string }) {
  const text = useTyped(
    bind,
    (words) => words.join(", "),
    (typed) => typed.split(/[\s,;]+/).filter(Boolean),
  );
  return <TextField bind={text} verbatim {...field} />;
}

export type Option<T> = readonly [value: T, label: string];

interface SelectProps<T> extends Partial<ControlProps> {
  value: T;
  options: readonly Option<T>[];
  onChange: (value: T) => void;
  "aria-label"?: string;
}

export function Select<T extends string | number | boolean>(props: SelectProps<T>) {
  const { value, options, onChange, ...control } = props;
  const choose = (index: number): void => {
    const option = options[index];
    if (option) onChange(option[0]);
  };
  return (
    <select
      class="input"
      value={String(value)}
      onChange={(event) => choose(event.currentTarget.selectedIndex)}
      {...control}
    >
      {options.map(([option, label]) => (
        <option key={option} value={String(option)}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function SelectField<T extends string | number | boolean>({
  options,
  ...field
}: FieldProps<T> & { options: readonly Option<NoInfer<T>>[] }) {
  const { bind } = field;
  return (
    <Field {...field} options={options}>
      {(control) => (
        <Select value={bind.value} options={options} onChange={(v) => bind.set(v)} {...control} />
      )}
    </Field>
  );
}

export function FilterField({ bind, example }: { bind: Binding<string>; example: string }) {
  return <TextField bind={bind} label={t("label.filter")} placeholder={example} mono wide />;
}

export function QosField({ bind }: { bind: Binding<number> }) {
  const options = [0, 1, 2].map((qos) => [qos, String(qos)] as const);
  return <SelectField bind={bind} label={t("label.qos")} options={options} />;
}

export function CheckField(field: FieldProps<boolean>) {
  return (
    <Field {...field} kind="check">
      {(control) => (
        <input
          type="checkbox"
          checked={field.bind.value}
          onChange={(event) => field.bind.set(event.currentTarget.checked)}
          {...control}
        />
      )}
    </Field>
  );
}
