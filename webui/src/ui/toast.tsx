import { Store, useStore } from "../lib/store";
import { Icon } from "./icon";

interface Toast {
  readonly text: string;
  readonly tone: "good" | "bad";
}

const SHOWN_MS = { good: 3500, bad: 9000 };
const current = new Store<Toast | null>(null);
let timer: number | undefined;

/** Says how an action ended. A new toast replaces the last. */
export function toast(text: string, tone: Toast["tone"] = "good"): void {
  current.set({ text, tone });
  clearTimeout(timer);
  timer = window.setTimeout(() => current.set(null), SHOWN_MS[tone]);
}

/** For an action with no form or dialog to show its failure in. */
export function toastFailure(error: Error): void {
  toast(error.message, "bad");
}

export function ToastHost() {
  const shown = useStore(current);
  return (
    <div class="toast-host" role="status">
      {shown && (
        <div class={`toast ${shown.tone}`}>
          <Icon name={shown.tone === "good" ? "done" : "alert"} />
          {shown.text}
        </div>
      )}
    </div>
  );
}
