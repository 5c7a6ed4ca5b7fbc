import { request, url } from "../api/client";
import type { Ban } from "../api/types";
import { t } from "../i18n";
import { trim } from "../lib/text";
import { FormDialog } from "../ui/dialog";
import { ExpiryFields, expiryTime, NO_EXPIRY } from "../ui/expiry";
import { CheckField, SelectField, TextField } from "../ui/fields";
import { useForm } from "../ui/form";
import { toast } from "../ui/toast";

const KINDS = ["clientId", "username", "address"] as const;
const PERIODS_S = [600, 3600, 86_400, 7 * 86_400];

interface BanDialogProps {
  /** The values to offer, when a known client is being banned. */
  subject?: Record<Ban["kind"], string>;
  onBanned: () => void;
  onClose: () => void;
}

export function BanDialog({ subject, onBanned, onClose }: BanDialogProps) {
  const form = useForm({
    kind: "clientId" as Ban["kind"],
    values: subject ?? { clientId: "", username: "", address: "" },
    exact: subject !== undefined && Object.values(subject).some((value) => value !== trim(value)),
    until: NO_EXPIRY,
    note: "",
  });
  const { draft } = form;
  const { kind } = draft.value;
  const exact = draft.value.exact && kind !== "address";

  const ban = async ({ values, until, note }: typeof draft.value): Promise<void> => {
    const value = exact ? values[kind] : trim(values[kind]);
    const body = { kind, value, exact, until: expiryTime(until, "until"), note };
    await request("POST", url("bans"), body);
    toast(t("bans.added"));
    onBanned();
    onClose();
  };

  return (
    <FormDialog
      form={form}
      title={t("bans.add")}
      action={t("action.ban")}
      destructive
      onSubmit={ban}
      onClose={onClose}
    >
      <p class="muted">{t("bans.add.text")}</p>
      <SelectField
        bind={draft.at("kind")}
        label={t("bans.kind")}
        options={KINDS.map((option) => [option, t(`label.${option}`)])}
      />
      <TextField
        bind={draft.at("values").at(kind).named("value")}
        label={t(`label.${kind}`)}
        hint={kind === "address" ? t("bans.address.hint") : undefined}
        mono
        verbatim
      />
      {kind !== "address" && (
        <CheckField bind={draft.at("exact")} label={t("bans.exact")} hint={t("bans.exact.hint")} />
      )}
      <ExpiryFields bind={draft.at("until")} periods={PERIODS_S} />
      <TextField bind={draft.at("note")} label={t("bans.note")} />
    </FormDialog>
  );
}
