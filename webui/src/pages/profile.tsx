import { session } from "../api/client";
import { useRole } from "../api/role";
import { t } from "../i18n";
import { useStore } from "../lib/store";
import { chooseTheme, THEME_CHOICES, themeChoice } from "../lib/theme";
import {
  changePassword,
  LanguageSelect,
  NewPasswordFields,
  type PasswordChange,
} from "../parts/account";
import { Button } from "../ui/button";
import { Segmented } from "../ui/controls";
import { TextField } from "../ui/fields";
import { Form, useForm } from "../ui/form";
import { Card, Page } from "../ui/layout";
import { toast } from "../ui/toast";

const BLANK: PasswordChange = { currentPassword: "", password: "", repeat: "" };

function PasswordCard() {
  const form = useForm(BLANK);
  const change = async (value: PasswordChange): Promise<void> => {
    await changePassword(value);
    form.reset(BLANK);
    toast(t("password.changed"));
  };
  const footer = (
    <div class="row">
      <Button type="submit" variant="primary" busy={form.busy}>
        {t("password.change")}
      </Button>
    </div>
  );
  return (
    <Card title={t("label.password")} description={t("profile.password.text")}>
      <Form form={form} onSubmit={change} footer={footer} once>
        <TextField
          bind={form.draft.at("currentPassword")}
          type="password"
          autoComplete="current-password"
          label={t("password.current")}
        />
        <NewPasswordFields draft={form.draft} />
      </Form>
    </Card>
  );
}

function AppearanceCard() {
  return (
    <Card title={t("profile.appearance")} description={t("profile.appearance.text")}>
      <div class="row spread">
        <span>{t("profile.language")}</span>
        <LanguageSelect />
      </div>
      <div class="row spread">
        <span>{t("profile.theme")}</span>
        <Segmented
          label={t("profile.theme")}
          value={useStore(themeChoice)}
          options={THEME_CHOICES.map((choice) => [choice, t(`theme.${choice}`)])}
          onChange={chooseTheme}
        />
      </div>
    </Card>
  );
}

export function Profile() {
  const name = useStore(session)?.username ?? "";
  const role = t(`role.${useRole()}`);
  return (
    <Page title={t("nav.profile")} description={t("profile.text", { name, role })}>
      <div class="columns top">
        <PasswordCard />
        <AppearanceCard />
      </div>
    </Page>
  );
}
