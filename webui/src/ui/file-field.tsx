import { useLayoutEffect, useRef } from "preact/hooks";
import { Field, type FieldProps } from "./fields";

export function FileField({ multiple, ...field }: FieldProps<File[]> & { multiple?: boolean }) {
  const input = useRef<HTMLInputElement>(null);
  const { bind } = field;
  useLayoutEffect(() => {
    if (input.current && bind.value.length === 0) input.current.value = "";
  }, [bind.value]);
  return (
    <Field {...field}>
      {(control) => (
        <input
          ref={input}
          class="file"
          type="file"
          multiple={multiple}
          onChange={(event) => bind.set([...(event.currentTarget.files ?? [])])}
          {...control}
        />
      )}
    </Field>
  );
}
