// The administrator's own password and language.

import { invalid, request, url } from "../api/client";
import { LANGUAGES, type Language, language, t } from "../i18n";
import { chooseLanguage } from "../i18n/choice";
import type { Binding } from "../lib/binding";
import { useStore } from "../lib/store";
import { Select, TextField } from "../ui/fields";
import { toastFailure } from "../ui/toast";

export interface PasswordChange {
  currentPassword: string;
  password: string;
  repeat: string;
}

export async function changePassword({ repeat, ...change }: PasswordChange): Promise<void> {
  if (repeat !== change.password) throw invalid("repeat", t("password.mismatch"));
  await request("PATCH", url("profile"), change);
}

export function NewPasswordFields({ draft }: { draft: Binding<PasswordChange> }) {
  return (
    <>
      <TextField
        bind={draft.at("password")}
        type="password"
        label={t("password.new")}
        hint={t("password.hint")}
      />
      <TextField bind={draft.at("repeat")} type="password" label={t("password.repeat")} />
    </>
  );
}

export function LanguageSelect() {
  return (
    <Select
      aria-label={t("profile.language")}
      value={useStore(language)}
      options={Object.entries(LANGUAGES) as [Language, string][]}
      onChange={(code) => chooseLanguage(code).catch(toastFailure)}
    />
  );
}
