// The three ordered lists of rules. Each is edited whole, and replaced whole.

import type { ComponentChildren } from "preact";
import { url } from "../../api/client";
import { useExplanation } from "../../api/explain";
import { useResource } from "../../api/resource";
import type { AutoSubscribeRule, LimitRule, RewriteRule } from "../../api/types";
import { reasonText, t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { BLANK_PROBE, RewriteSentence, TrialBox } from "../../parts/trial";
import {
  CheckField,
  FilterField,
  NumberField,
  QosField,
  SelectField,
  TextField,
} from "../../ui/fields";
import { useForm } from "../../ui/form";
import { Card } from "../../ui/layout";
import { ListEditor } from "../../ui/list-editor";
import { Notice } from "../../ui/status";
import { asItIs, StoredForm } from "../../ui/stored-form";

interface RuleSetProps<T> {
  name: "rewrite" | "autosubscribe" | "limits" | "history";
  children: (rules: Binding<T[]>) => ComponentChildren;
}

export function RuleSet<T>({ name, children }: RuleSetProps<T>) {
  const resource = useResource<T[]>(url(["rules", name]));
  return (
    <StoredForm<T[], T[]> resource={resource} method="PUT" toDraft={asItIs} toBody={asItIs}>
      {({ draft }) => (
        <Card title={t(`rules.${name}`)} description={t(`rules.${name}.text`)}>
          {draft.value.length === 0 && <p class="placeholder">{t(`rules.${name}.empty`)}</p>}
          {children(draft)}
        </Card>
      )}
    </StoredForm>
  );
}

const BLANK_REWRITE: RewriteRule = { action: "all", filter: "", regex: "", destination: "" };
const REWRITE_ACTIONS = ["all", "publish", "subscribe"] as const;

function RewriteEditor({ rules }: { rules: Binding<RewriteRule[]> }) {
  const probe = useForm(BLANK_PROBE).draft;
  const username = useForm("").draft;
  const trial = useExplanation({
    ...probe.value,
    username: username.value || undefined,
    acl: [],
    rewrite: rules.value,
  });
  const applied = trial.explanation?.rewrite;
  const user = (
    <TextField bind={username} label={t("label.username")} placeholder={t("label.optional")} />
  );
  return (
    <>
      <ListEditor
        bind={rules}
        label={t("rules.rewrite")}
        blank={BLANK_REWRITE}
        ordered
        highlight={applied && { index: applied.index, tone: "good" }}
      >
        {(rule) => (
          <>
            <SelectField
              bind={rule.at("action")}
              label={t("rewrite.action")}
              options={REWRITE_ACTIONS.map((action) => [action, t(`rewrite.${action}`)])}
            />
            <FilterField bind={rule.at("filter")} example="old/#" />
            <TextField
              bind={rule.at("regex")}
              label={t("rewrite.regex")}
              placeholder="^old/(.+)$"
              verbatim
              mono
              wide
            />
            <TextField
              bind={rule.at("destination")}
              label={t("rewrite.destination")}
              placeholder="new/$1"
              mono
              wide
            />
          </>
        )}
      </ListEditor>
      <p class="muted small">{t("rewrite.help")}</p>
      <TrialBox bind={probe} trial={trial} extra={user}>
        {(explanation) =>
          explanation.reason === "rewrite_failed" ? (
            <Notice tone="bad">{reasonText(explanation.reason)}</Notice>
          ) : (
            <Notice tone={applied ? "good" : "neutral"}>
              {applied ? <RewriteSentence explanation={explanation} /> : t("rewrite.unchanged")}
            </Notice>
          )
        }
      </TrialBox>
    </>
  );
}

export function Rewrite() {
  return (
    <RuleSet<RewriteRule> name="rewrite">{(rules) => <RewriteEditor rules={rules} />}</RuleSet>
  );
}

const BLANK_SUBSCRIPTION: AutoSubscribeRule = {
  filter: "",
  qos: 0,
  noLocal: false,
  retainAsPublished: false,
  retainHandling: 0,
};
const RETAIN_HANDLINGS = ["always", "ifNew", "never"] as const;

export function AutoSubscribe() {
  return (
    <RuleSet<AutoSubscribeRule> name="autosubscribe">
      {(rules) => (
        <ListEditor
          bind={rules}
          label={t("rules.autosubscribe")}
          blank={BLANK_SUBSCRIPTION}
          ordered
        >
          {(rule) => (
            <>
              <FilterField bind={rule.at("filter")} example="%c/commands/#" />
              <QosField bind={rule.at("qos")} />
              <SelectField
                bind={rule.at("retainHandling")}
                label={t("autosubscribe.retained")}
                options={RETAIN_HANDLINGS.map((name, code) => [code, t(`autosubscribe.${name}`)])}
              />
              <CheckField bind={rule.at("noLocal")} label={t("label.noLocal")} />
              <CheckField
                bind={rule.at("retainAsPublished")}
                label={t("label.retainAsPublished")}
              />
            </>
          )}
        </ListEditor>
      )}
    </RuleSet>
  );
}

const BLANK_LIMIT: LimitRule = {
  filter: "",
  messagesPerSecond: 10,
  burst: 10,
  scope: "connection",
};
const SCOPES = ["connection", "user", "broker"] as const;

export function Limits() {
  return (
    <RuleSet<LimitRule> name="limits">
      {(rules) => (
        <ListEditor bind={rules} label={t("rules.limits")} blank={BLANK_LIMIT} ordered>
          {(rule) => (
            <>
              <FilterField bind={rule.at("filter")} example="debug/#" />
              <NumberField
                bind={rule.at("messagesPerSecond")}
                label={t("broker.messagesPerSecond")}
              />
              <NumberField bind={rule.at("burst")} label={t("broker.messageBurst")} />
              <SelectField
                bind={rule.at("scope")}
                label={t("scope.title")}
                options={SCOPES.map((scope) => [scope, t(`scope.${scope}`)])}
              />
            </>
          )}
        </ListEditor>
      )}
    </RuleSet>
  );
}
