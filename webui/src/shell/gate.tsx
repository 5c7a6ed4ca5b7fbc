// What stands before the dashboard: the login, and the first change of password.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError, invalid, refreshSession, request, session, url } from "../api/client";
import type { Session } from "../api/types";
import { t } from "../i18n";
import {
  changePassword,
  LanguageSelect,
  NewPasswordFields,
  type PasswordChange,
} from "../parts/account";
import { Button } from "../ui/button";
import { Copyable } from "../ui/copy";
import { useModal } from "../ui/dialog";
import { TextField } from "../ui/fields";
import { Form, useForm } from "../ui/form";
import { useTitle } from "../ui/layout";
import { Brand } from "./brand";

/** A change is demanded only while the password is this one, so we need not ask for it again. */
const DEFAULT_PASSWORD = "admin";

const BLANK_LOGIN = { username: "", password: "", setupCode: "" };

function Login({ state, lapsed }: { state: Session; lapsed: boolean }) {
  const form = useForm(BLANK_LOGIN);
  const [needsCode, setNeedsCode] = useState(state.setupCodeRequired);
  const logIn = async ({ setupCode, ...credentials }: typeof BLANK_LOGIN): Promise<void> => {
    const body = { ...credentials, setupCode: setupCode || undefined };
    await request("POST", url("login"), body).catch((error: ApiError) => {
      if (error.code !== "setup_code_required") throw error;
      setNeedsCode(true);
      throw invalid("setupCode", t(setupCode ? "login.code.wrong" : "login.code.missing"));
    });
    await refreshSession();
    if (!session.value?.authenticated) throw new ApiError("unauthorized", t("login.noCookie"));
  };
  const button = (
    <Button type="submit" variant="primary" busy={form.busy}>
      {t("login.title")}
    </Button>
  );
  return (
    <Form form={form} onSubmit={logIn} footer={button}>
      <div>
        <h1>{t("login.title")}</h1>
        <p class="muted">{t(lapsed ? "login.lapsed" : "login.text")}</p>
      </div>
      <TextField
        bind={form.draft.at("username")}
        label={t("label.username")}
        autoComplete="username"
      />
      <TextField
        bind={form.draft.at("password")}
        label={t("label.password")}
        type="password"
        autoComplete="current-password"
      />
      {needsCode && (
        <div class="stack tight">
          <TextField bind={form.draft.at("setupCode")} label={t("login.code")} mono />
          <p class="muted small">{t("login.code.text")}</p>
          <Copyable text="elxmqttctl setup-code" />
        </div>
      )}
    </Form>
  );
}

function FirstPassword() {
  const form = useForm({ currentPassword: DEFAULT_PASSWORD, password: "", repeat: "" });
  const change = (value: PasswordChange) => changePassword(value).then(refreshSession);
  const button = (
    <Button type="submit" variant="primary" busy={form.busy}>
      {t("password.first.action")}
    </Button>
  );
  return (
    <Form form={form} onSubmit={change} footer={button}>
      <div>
        <h1>{t("password.first")}</h1>
        <p class="muted">{t("password.first.text")}</p>
      </div>
      <NewPasswordFields draft={form.draft} />
    </Form>
  );
}

function Panel({ state, lapsed }: { state: Session; lapsed: boolean }) {
  const panel = useRef<HTMLDivElement>(null);
  const { authenticated } = state;
  useLayoutEffect(() => panel.current?.querySelector("input")?.focus(), [authenticated]);
  return (
    <>
      <Brand />
      <div ref={panel} class="card gate-panel">
        {authenticated ? <FirstPassword /> : <Login state={state} lapsed={lapsed} />}
      </div>
    </>
  );
}

export function Gate({ state }: { state: Session }) {
  useTitle(t("login.title"));
  return (
    <main class="gate">
      <Panel state={state} lapsed={false} />
      <LanguageSelect />
    </main>
  );
}

/** Covers the dashboard, and any dialog open in it. */
export function GateOverlay({ state }: { state: Session }) {
  const dialog = useModal();
  return (
    <dialog
      ref={dialog}
      class="gate"
      aria-label={t("login.title")}
      onClose={() => dialog.current?.showModal()}
    >
      <Panel state={state} lapsed />
    </dialog>
  );
}
