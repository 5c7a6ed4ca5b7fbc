// Controls that act at once, outside any form.

import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useMay } from "../api/role";
import type { Role } from "../api/types";
import { trim } from "../lib/text";
import { Button } from "./button";
import type { Option } from "./fields";
import { Icon } from "./icon";

const SEARCH_PAUSE_MS = 250;

interface Control<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

/** Reports what was typed, trimmed, once the typing pauses. */
export function Search({ label, value, onChange }: Control<string>) {
  const [typed, setTyped] = useState<string | null>(null);
  const [reported, setReported] = useState(value);
  const report = useRef(onChange);
  report.current = onChange;

  // The old timer must stop with the keystroke, or it would put back the text from before it.
  useLayoutEffect(() => {
    if (typed === null) return undefined;
    const timer = setTimeout(() => {
      report.current(trim(typed));
      setReported(typed);
      setTyped(null);
    }, SEARCH_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  return (
    <div class="search">
      <Icon name="search" />
      <input
        class="input"
        type="search"
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        autocapitalize="off"
        value={typed ?? (trim(reported) === value ? reported : value)}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
    </div>
  );
}

/** Shows a filter that only the address can set, and takes it off. */
export function FilterChip({ label, onRemove }: { label: string; onRemove: () => void }) {
  return (
    <span class="chip">
      <Button icon="close" onClick={onRemove}>
        {label}
      </Button>
    </span>
  );
}

/** A few choices side by side. They are radio buttons, so arrow keys move among them. */
export function Segmented<T extends string>(props: Control<T> & { options: readonly Option<T>[] }) {
  const name = useId();
  return (
    <div class="segmented" role="radiogroup" aria-label={props.label}>
      {props.options.map(([option, label]) => (
        <label key={option}>
          <input
            type="radio"
            name={name}
            checked={option === props.value}
            onChange={() => props.onChange(option)}
          />
          {label}
        </label>
      ))}
    </div>
  );
}

/** A double click switches once. */
export function Switch({ label, value, onChange, needs }: Control<boolean> & { needs?: Role }) {
  const allowed = useMay(needs);
  return (
    <button
      type="button"
      class="switch"
      role="switch"
      disabled={!allowed}
      aria-checked={value}
      aria-label={label}
      title={label}
      onClick={(event) => event.detail < 2 && onChange(!value)}
    />
  );
}
