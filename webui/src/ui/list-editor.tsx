// Edits a list of rules, a row of fields each. An ordered list is rearranged by dragging a row's
// handle with any pointer, or with the arrow keys on it.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { t } from "../i18n";
import { type Binding, moved } from "../lib/binding";
import { Button, IconButton } from "./button";
import { useCaption } from "./conflict";
import { dropSecondClick } from "./double-click";
import { Icon } from "./icon";
import type { Tone } from "./status";

export interface Highlight {
  readonly index: number;
  readonly tone: Tone;
}

interface ListEditorProps<T> {
  bind: Binding<T[]>;
  label: string;
  /** What the add button appends. */
  blank: T;
  addLabel?: string;
  ordered?: boolean;
  highlight?: Highlight | null;
  /** Shown in place of an empty list. */
  empty?: ComponentChildren;
  /** Further buttons, beside the add button. */
  actions?: ComponentChildren;
  children: (item: Binding<T>) => ComponentChildren;
}

const KEY_STEPS: Record<string, number> = {
  ArrowUp: -1,
  ArrowDown: 1,
  Home: -Infinity,
  End: Infinity,
};

/** Where the row now at `from` belongs, with the pointer at height `y`. */
function dropIndex(rows: Element[], from: number, y: number): number {
  const boxes = rows.map((row) => row.getBoundingClientRect());
  const own = boxes[from]?.height ?? 0;
  // A taller row is passed only once the pointer would lie on the dragged row after the swap.
  return boxes.filter((box, index) =>
    index < from
      ? y > box.top + Math.min(own, box.height)
      : index > from && y > box.bottom - Math.min(own, box.height),
  ).length;
}

export function ListEditor<T>(props: ListEditorProps<T>) {
  const { bind, highlight } = props;
  const list = useRef<HTMLOListElement>(null);
  const focusNext = useRef("");
  const [dragged, setDragged] = useState<number | null>(null);
  const [announcement, announce] = useState("");
  useCaption(bind.path, { label: props.label });

  // Rows are keyed by position, so the focus has to follow a rule that moves.
  useLayoutEffect(() => {
    if (focusNext.current) list.current?.querySelector<HTMLElement>(focusNext.current)?.focus();
    focusNext.current = "";
  });

  const move = (from: number, wanted: number): void => {
    const total = bind.value.length;
    const to = Math.min(Math.max(wanted, 0), total - 1);
    if (to === from) return;
    focusNext.current = `:scope > :nth-child(${to + 1}) .handle`;
    bind.update((items) => moved(items, from, to));
    announce(t("list.moved", { position: to + 1, total }));
  };

  const press = (event: KeyboardEvent, index: number): void => {
    const step = KEY_STEPS[event.key];
    if (step === undefined) return;
    event.preventDefault();
    move(index, index + step);
  };

  const grab = (event: PointerEvent, index: number): void => {
    if (event.button !== 0) return;
    list.current?.setPointerCapture(event.pointerId);
    setDragged(index);
  };

  const drag = (event: PointerEvent): void => {
    if (dragged === null || !list.current) return;
    const to = dropIndex([...list.current.children], dragged, event.clientY);
    move(dragged, to);
    setDragged(to);
  };

  // Left on the button, the focus would be on the next rule's, for a second Enter to remove that.
  const remove = (index: number): void => {
    focusNext.current = `:scope > :nth-child(${index + 1}) :is(.handle, input)`;
    bind.update((items) => items.filter((_, i) => i !== index));
  };

  const add = (): void => {
    focusNext.current = ":scope > :last-child input";
    bind.update((items) => [...items, props.blank]);
  };

  return (
    <div class="stack tight">
      {bind.value.length === 0 && props.empty}
      <ol
        ref={list}
        class="rule-list"
        aria-label={props.label}
        onClickCapture={dropSecondClick}
        onPointerMove={drag}
        onLostPointerCapture={() => setDragged(null)}
      >
        {bind.items().map((item, index) => (
          <li
            key={item.path}
            class={index === dragged ? "dragged" : highlight?.index === index ? highlight.tone : ""}
            aria-current={highlight?.index === index || undefined}
          >
            {props.ordered && (
              <button
                type="button"
                class="button quiet handle"
                aria-label={t("list.move", { position: index + 1 })}
                title={t("list.move", { position: index + 1 })}
                onKeyDown={(event) => press(event, index)}
                onPointerDown={(event) => grab(event, index)}
              >
                <Icon name="grip" />
                {index + 1}
              </button>
            )}
            <div class="rule-fields">{props.children(item)}</div>
            <IconButton
              icon="close"
              label={t("list.remove", { position: index + 1 })}
              onClick={() => remove(index)}
            />
          </li>
        ))}
      </ol>
      <div class="row">
        <Button icon="plus" onClick={add}>
          {props.addLabel ?? t("list.add")}
        </Button>
        {props.actions}
        <span class="visually-hidden" aria-live="polite">
          {announcement}
        </span>
      </div>
    </div>
  );
}
