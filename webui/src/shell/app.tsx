import { useEffect, useRef, useState } from "preact/hooks";
import { type ApiError, isActive, refreshSession, request, session, url } from "../api/client";
import { language } from "../i18n";
import { agreesToLeave } from "../lib/router";
import { useStore } from "../lib/store";
import { ConfirmHost } from "../ui/dialog";
import { Notice } from "../ui/status";
import { ToastHost } from "../ui/toast";
import { Frame } from "./frame";
import { Gate, GateOverlay } from "./gate";

const RETRY_MS = 2000;

/** Asks who is logged in, until the server answers. */
function Starting() {
  const [error, setError] = useState<ApiError | null>(null);
  useEffect(() => {
    const timer = setTimeout(() => refreshSession().catch(setError), error ? RETRY_MS : 0);
    return () => clearTimeout(timer);
  }, [error]);
  return <main class="gate">{error && <Notice tone="bad">{error.message}</Notice>}</main>;
}

/** When a login lapses, the view stays as it was, typed text and all, behind the login form. */
export function App() {
  const state = useStore(session);
  const entered = useRef(false);
  const active = isActive(state);
  entered.current ||= active;
  // Texts are looked up while rendering, so a new language needs a new tree.
  const code = useStore(language);

  const logOut = async (): Promise<void> => {
    if (!(await agreesToLeave())) return;
    await request("POST", url("logout"));
    entered.current = false;
    session.set({ authenticated: false, username: "", passwordChangeRequired: false });
  };

  if (state === null) return <Starting />;
  return (
    <div key={code}>
      {entered.current ? <Frame onLogOut={logOut} /> : <Gate state={state} />}
      {entered.current && !active && <GateOverlay state={state} />}
      <ConfirmHost />
      <ToastHost />
    </div>
  );
}
