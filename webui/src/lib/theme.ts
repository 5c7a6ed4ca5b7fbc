import { Store } from "./store";

export const THEME_CHOICES = ["system", "light", "dark"] as const;
export type ThemeChoice = (typeof THEME_CHOICES)[number];

const STORAGE_KEY = "elx.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");

export const themeChoice = new Store<ThemeChoice>(
  THEME_CHOICES.find((choice) => choice === localStorage.getItem(STORAGE_KEY)) ?? "system",
);
/** The theme in force; charts follow it, since a canvas does not follow CSS. */
export const theme = new Store<"light" | "dark">("light");

function apply(): void {
  const system = systemDark.matches ? "dark" : "light";
  const name = themeChoice.value === "system" ? system : themeChoice.value;
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

export function chooseTheme(choice: ThemeChoice): void {
  localStorage.setItem(STORAGE_KEY, choice);
  themeChoice.set(choice);
}

export function startTheme(): void {
  systemDark.addEventListener("change", apply);
  themeChoice.subscribe(apply);
}
