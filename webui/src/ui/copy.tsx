import { useRef, useState } from "preact/hooks";
import { t } from "../i18n";
import { IconButton } from "./button";

const CONFIRMATION_MS = 2000;

/** Text to take elsewhere, with a button that copies it. */
export function Copyable({ text }: { text: string }) {
  const code = useRef<HTMLElement>(null);
  const [copied, setCopied] = useState(false);

  // navigator.clipboard is missing over plain HTTP, which is how most dashboards are reached.
  const copy = (): void => {
    if (code.current) getSelection()?.selectAllChildren(code.current);
    setCopied(document.execCommand("copy"));
    setTimeout(() => setCopied(false), CONFIRMATION_MS);
  };

  return (
    <div class="copyable">
      <code ref={code}>{text}</code>
      <IconButton
        icon={copied ? "check" : "copy"}
        label={t(copied ? "action.copied" : "action.copy")}
        onClick={copy}
      />
    </div>
  );
}
