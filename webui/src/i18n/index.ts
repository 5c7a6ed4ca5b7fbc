// Each language has the interface's texts, a sentence for each event reason, and the API's errors.
// English is part of the first load; the others are fetched when chosen.

import { Store } from "../lib/store";
import english from "./en";
import { fill, type Params } from "./template";

export type Key = keyof typeof english.texts;

export interface Catalog {
  readonly texts: Readonly<Record<Key, string>>;
  readonly reasons: Readonly<Record<string, string>>;
  readonly errors: Readonly<Record<string, string>>;
}

export const LANGUAGES = { en: "English", ja: "日本語", ru: "Русский" } as const;
export type Language = keyof typeof LANGUAGES;

const LOADERS: Record<Language, () => Promise<{ default: Catalog }>> = {
  en: async () => ({ default: english }),
  ja: () => import("./ja"),
  ru: () => import("./ru"),
};

export const language = new Store<Language>("en");
let catalog: Catalog = english;

export async function loadLanguage(code: Language): Promise<void> {
  catalog = (await LOADERS[code]()).default;
  language.set(code);
}

export function t(key: Key, params: Params = {}): string {
  return fill(catalog.texts[key], params, language.value);
}

/** A reason as a sentence. One that only a newer broker knows is shown by its name. */
export function reasonText(reason: string): string {
  return catalog.reasons[reason] ?? reason;
}

/** An error of the API by its reason, if this language has words for it. */
export function errorText(reason: string, values: Params): string | undefined {
  const template = catalog.errors[reason];
  return template && fill(template, values, language.value);
}

export const reasonTexts = (): Catalog["reasons"] => catalog.reasons;
