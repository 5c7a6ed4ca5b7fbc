// Choosing when something ends: a usual period, a moment of one's own, or never.

import { invalid } from "../api/client";
import { t } from "../i18n";
import type { Binding } from "../lib/binding";
import { formatDuration } from "../lib/format";
import { type Option, SelectField, TextField } from "./fields";

export interface Expiry {
  /** Seconds from now, NEVER or CHOSEN. */
  period: number;
  /** Local time, as a datetime-local input gives it. */
  moment: string;
}

const NEVER = 0;
const CHOSEN = -1;

export const NO_EXPIRY: Expiry = { period: NEVER, moment: "" };

/** As the API takes it. */
export function expiryTime({ period, moment }: Expiry, field: string): string | null {
  if (period === NEVER) return null;
  const time = period === CHOSEN ? Date.parse(moment) : Date.now() + period * 1000;
  if (Number.isNaN(time)) throw invalid(field, t("expiry.incomplete"));
  return new Date(time).toISOString();
}

export function ExpiryFields(props: { bind: Binding<Expiry>; periods: readonly number[] }) {
  const { bind } = props;
  const options: Option<number>[] = [
    [NEVER, t("expiry.never")],
    ...props.periods.map((s) => [s, t("expiry.after", { time: formatDuration(s) })] as const),
    [CHOSEN, t("expiry.chosen")],
  ];
  // Bound to the whole, so that the server's word on the time appears here.
  const moment = bind.as(
    (expiry) => expiry.moment,
    (text) => ({ period: CHOSEN, moment: text }),
  );
  return (
    <>
      <SelectField bind={bind.at("period")} label={t("label.expires")} options={options} />
      {bind.value.period === CHOSEN && (
        <TextField bind={moment} type="datetime-local" label={t("expiry.moment")} />
      )}
    </>
  );
}
