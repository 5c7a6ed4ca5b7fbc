import { useExplanation } from "../api/explain";
import { useProvisionedSetting } from "../api/provision";
import type { AclRule, Question } from "../api/types";
import { t } from "../i18n";
import type { Binding } from "../lib/binding";
import { sameJson } from "../lib/changes";
import { OWN_BRANCH } from "../lib/mqtt";
import { Button } from "../ui/button";
import { FilterField, SelectField, TextField } from "../ui/fields";
import { useForm } from "../ui/form";
import { ListEditor } from "../ui/list-editor";
import { Notice } from "../ui/status";
import { BLANK_PROBE, TrialBox, Verdict } from "./trial";

const ACCESSES = ["readwrite", "read", "write"] as const;
const REFUSED = { allowed: false, rule: null, partial: false, limit: null };

function RuleFields({ rule }: { rule: Binding<AclRule> }) {
  return (
    <>
      <FilterField bind={rule.at("filter")} example="sensors/#" />
      <SelectField
        bind={rule.at("access")}
        label={t("acl.access")}
        options={ACCESSES.map((access) => [access, t(`acl.${access}`)])}
      />
      <SelectField
        bind={rule.at("allow")}
        label={t("acl.decision")}
        options={[
          [true, t("acl.allow")],
          [false, t("acl.deny")],
        ]}
      />
    </>
  );
}

interface AclEditorProps {
  bind: Binding<AclRule[]>;
  label?: string;
  /** What the broker calls this list. Anonymous clients have no branch of their own. */
  list: "user" | "sharedAcl" | "anonymousAcl";
  /** Who the trial is about, and the unsaved rules. */
  about: (typed: { username: string; clientId: string }) => Partial<Question>;
  /** The trial takes a user's name, as it always does for shared rules. */
  asksForUser?: boolean;
  /** Why their owner cannot log in, as an event's reason. No rule then allows anything. */
  refusal?: string;
  /** What having no rules means here. */
  emptyText: string;
}

/** An ordered list of rights, with a box that tries a topic against it as it stands, unsaved. */
export function AclEditor(props: AclEditorProps) {
  const { bind, label, list, about, refusal, emptyText } = props;
  const probe = useForm(BLANK_PROBE).draft;
  const anyone = useForm("").draft;
  const typed = { username: anyone.value, clientId: probe.value.clientId };
  const trial = useExplanation({ ...probe.value, ...about(typed) });
  const explanation =
    trial.explanation && refusal
      ? { ...trial.explanation, ...REFUSED, reason: refusal }
      : trial.explanation;
  const { rule, allowed } = explanation ?? {};
  const provisioned = useProvisionedSetting(bind.path);

  const ownBranch = (
    <Button
      icon="route"
      disabled={bind.value.some((existing) => sameJson(existing, OWN_BRANCH))}
      onClick={() => bind.update((rules) => [...rules, OWN_BRANCH])}
    >
      {t("acl.ownBranch")}
    </Button>
  );
  const userField = (
    <TextField bind={anyone} label={t("label.username")} placeholder={t("label.optional")} />
  );

  return (
    <>
      {provisioned && <Notice>{t("provision.text")}</Notice>}
      <fieldset class={provisioned ? "stack read-only" : "stack"} disabled={provisioned}>
        <ListEditor
          bind={bind}
          label={label ?? t("acl.title")}
          blank={{ ...OWN_BRANCH, filter: "" }}
          ordered
          highlight={
            rule?.list === list ? { index: rule.index, tone: allowed ? "good" : "bad" } : null
          }
          empty={<p class="placeholder">{emptyText}</p>}
          actions={list !== "anonymousAcl" && ownBranch}
        >
          {(item) => <RuleFields rule={item} />}
        </ListEditor>
      </fieldset>
      <p class="muted small">{t("acl.help")}</p>
      <TrialBox
        bind={probe}
        trial={{ ...trial, explanation }}
        extra={(props.asksForUser || list === "sharedAcl") && userField}
      >
        {(answer) => <Verdict explanation={answer} />}
      </TrialBox>
    </>
  );
}
