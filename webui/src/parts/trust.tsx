import { t } from "../i18n";
import type { Binding } from "../lib/binding";
import { CheckField, TextField } from "../ui/fields";

/** How the certificate of a server that we connect to is checked. */
export function TrustFields(props: { ca: Binding<string>; insecure: Binding<boolean> }) {
  return (
    <>
      <TextField bind={props.ca} label={t("tls.ca")} hint={t("tls.ca.hint")} rows={3} mono />
      <CheckField bind={props.insecure} label={t("tls.insecure")} hint={t("tls.insecure.hint")} />
    </>
  );
}
