// Asking the broker what it would do with a topic, and telling its answer.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { ApiError } from "../api/client";
import type { Trial } from "../api/explain";
import type { Explanation, Question } from "../api/types";
import { reasonText, t } from "../i18n";
import type { Binding } from "../lib/binding";
import { FormCaptions } from "../ui/conflict";
import { SelectField, TextField } from "../ui/fields";
import { FormError } from "../ui/form";
import { Notice } from "../ui/status";

export interface Probe {
  action: Question["action"];
  topic: string;
  clientId: string;
}

export const BLANK_PROBE: Probe = { action: "publish", topic: "", clientId: "" };

/** The question's paths, such as "acl[1].filter", mean nothing to whoever fills in the form. */
function problemSentence({ field, problem }: ApiError): string {
  const [, list, index] = /(\w+)\[(\d+)\]/.exec(field) ?? [];
  if (list === "anonymousFrom") return `${t("access.anonymousFrom")}: ${problem}`;
  if (!index || !/acl$/i.test(list ?? "")) return problem;
  const kind = list === "sharedAcl" || list === "anonymousAcl" ? list : "own";
  return t(`trial.badRule.${kind}`, { position: Number(index) + 1, problem });
}

interface TrialBoxProps {
  bind: Binding<Probe>;
  trial: Trial;
  /** Further fields. */
  extra?: ComponentChildren;
  children: (explanation: Explanation) => ComponentChildren;
}

/** It may stand inside a form, of which it is no part: Enter does not save, nor errors land here. */
export function TrialBox({ bind, trial, extra, children }: TrialBoxProps) {
  const { explanation, error } = trial;
  const box = useRef<HTMLFieldSetElement>(null);
  // The answer would otherwise appear under the bar that holds Save.
  useLayoutEffect(() => {
    if (box.current?.matches(":focus-within")) box.current.scrollIntoView({ block: "nearest" });
  }, [explanation, error]);
  const holdEnter = (event: KeyboardEvent): void => {
    if (event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
  };
  return (
    <fieldset
      ref={box}
      class="trial stack tight"
      aria-label={t("trial.title")}
      onKeyDown={holdEnter}
    >
      <div class="rule-fields">
        <FormError.Provider value={null}>
          <FormCaptions.Provider value={null}>
            <TextField
              bind={bind.at("topic")}
              label={t("trial.title")}
              placeholder="sensor-42/temp"
              mono
              wide
            />
            <SelectField
              bind={bind.at("action")}
              label={t("label.action")}
              options={[
                ["publish", t("action.publish")],
                ["subscribe", t("action.subscribe")],
              ]}
            />
            {extra}
            <TextField
              bind={bind.at("clientId")}
              label={t("label.clientId")}
              placeholder={t("label.optional")}
            />
          </FormCaptions.Provider>
        </FormError.Provider>
      </div>
      {error && <Notice tone="warn">{problemSentence(error)}</Notice>}
      {explanation && children(explanation)}
    </fieldset>
  );
}

function ruleSentence({ rule, reason, allowed, missingGroup }: Explanation): string {
  const byRights = allowed || reason === "publish_denied" || reason === "subscribe_denied";
  if (reason === "anonymous_not_allowed") return t("trial.noAnonymous");
  if (!byRights) return reasonText(reason);
  if (missingGroup) return t("trial.missingGroup", { group: missingGroup });
  if (rule === null) return t("trial.noRule");
  return t(`trial.by.${rule.list}`, {
    position: rule.index + 1,
    filter: rule.filter,
    group: rule.group ?? "",
  });
}

export function RewriteSentence({ explanation: { rewrite, topic } }: { explanation: Explanation }) {
  return rewrite && <p>{t("trial.rewritten", { position: rewrite.index + 1, topic })}</p>;
}

/** Who was meant, if the question did not name a user. */
function WhoSentence({ explanation: { identifiedBy, username } }: { explanation: Explanation }) {
  if (identifiedBy === "username") return null;
  return (
    <p>
      {username
        ? t(`trial.as.${identifiedBy === "events" ? "events" : "session"}`, { name: username })
        : t("trial.as.anonymous")}
    </p>
  );
}

export function Verdict({ explanation }: { explanation: Explanation }) {
  const { allowed, partial, limit } = explanation;
  return (
    <Notice tone={allowed ? "good" : "bad"} title={t(allowed ? "trial.allowed" : "trial.denied")}>
      <WhoSentence explanation={explanation} />
      <RewriteSentence explanation={explanation} />
      <p>{ruleSentence(explanation)}</p>
      {partial && <p>{t("trial.partial")}</p>}
      {limit && (
        <p>
          {t("trial.limited", { position: limit.index + 1, rate: limit.rule.messagesPerSecond })}
        </p>
      )}
    </Notice>
  );
}
