import { LANGUAGES, type Language, language, loadLanguage } from ".";

const STORAGE_KEY = "elx.language";

const isLanguage = (code: string): code is Language => Object.hasOwn(LANGUAGES, code);

export function chooseLanguage(code: Language): Promise<void> {
  localStorage.setItem(STORAGE_KEY, code);
  return loadLanguage(code);
}

/** Loads the language last chosen here, or else the first of the browser's that we have. */
export function startLanguage(): Promise<void> {
  language.subscribe((code) => {
    document.documentElement.lang = code;
  });
  const wanted = [localStorage.getItem(STORAGE_KEY) ?? "", ...navigator.languages];
  return loadLanguage(wanted.map((tag) => tag.replace(/-.*/, "")).find(isLanguage) ?? "en");
}
