// Telling what somebody else has changed, or where an error lies, in the words of the form's fields.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { t } from "../i18n";
import { type Difference, listEdits } from "../lib/changes";
import { NO_VALUE } from "../lib/format";
import { Notice } from "./status";

interface Caption {
  readonly label: string;
  readonly options?: readonly (readonly [value: unknown, label: string])[];
}

/** By path; all the rows of a list share "acl[].filter". */
export type Captions = Map<string, Caption>;

export const FormCaptions = createContext<Captions | null>(null);

/** Tells the form what the user knows a place in its draft as. */
export function useCaption(path: string, caption: Caption): void {
  useContext(FormCaptions)?.set(path.replace(/\[\d+\]/g, "[]"), caption);
}

/** What the form calls the field that an error names, which may be further out: see Binding. */
export function placeName(field: string, captions: Captions): string {
  const steps = (path: string): string => `.${path.replace(/\[\d*\]/g, ".[]")}.`;
  return [...captions]
    .filter(([path]) => path !== "" && steps(field).includes(steps(path)))
    .sort(([a], [b]) => a.length - b.length)
    .map(([, { label }]) => label)
    .join(" › ");
}

function valueText(value: unknown, path: string, captions: Captions): string {
  const option = captions.get(path)?.options?.find(([known]) => known === value);
  if (option) return option[1];
  if (typeof value === "boolean") return t(value ? "state.on" : "state.off");
  if (typeof value !== "object" || value === null) return String(value ?? "") || NO_VALUE;
  return Object.entries(value)
    .filter(([, member]) => member !== "")
    .map(([key, member]) => {
      const label = captions.get(`${path}.${key}`)?.label ?? key;
      return `${label}: ${valueText(member, `${path}.${key}`, captions)}`;
    })
    .join(" · ");
}

function sentences({ path, before, after }: Difference, captions: Captions): string[] {
  const label = captions.get(path)?.label ?? path;
  if (!Array.isArray(before) || !Array.isArray(after)) {
    const text = (value: unknown): string => valueText(value, path, captions);
    return [t("conflict.changed", { label, before: text(before), after: text(after) })];
  }
  const { removed, added } = listEdits(before, after);
  const about = (item: unknown) => ({ label, item: valueText(item, `${path}[]`, captions) });
  return [
    ...[...removed].map((index) => t("conflict.removed", about(before[index]))),
    ...added.flat().map((item) => t("conflict.added", about(item))),
  ];
}

const reveal = (element: HTMLElement | null): void => element?.scrollIntoView({ block: "center" });

export function Conflict({ changes, captions }: { changes: Difference[]; captions: Captions }) {
  return (
    <div ref={reveal}>
      <Notice tone="bad" title={t("conflict.title")}>
        <ul class="conflict">
          {changes
            .flatMap((change) => sentences(change, captions))
            .map((sentence) => (
              <li key={sentence}>{sentence}</li>
            ))}
        </ul>
        <p>{t("conflict.text")}</p>
      </Notice>
    </div>
  );
}
