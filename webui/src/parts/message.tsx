import type { Message } from "../api/types";
import { t } from "../i18n";
import { formatBytes, formatDateTime, formatDuration } from "../lib/format";
import { previewPayload, renderPayload } from "../lib/payload";
import { Dialog } from "../ui/dialog";
import { type Fact, Facts } from "../ui/layout";
import { Badge } from "../ui/status";
import type { Column } from "../ui/table";
import { Publisher } from "./links";

/** As much of a payload as is worth fetching to show. */
export const WHOLE_PAYLOAD = 65_536;

export function Preview({ message }: { message: Message }) {
  if (message.size === 0) return <span class="preview muted">{t("payload.empty")}</span>;
  return <code class="preview">{previewPayload(message)}</code>;
}

/** A preview that opens the whole message. */
export function PreviewButton({ message, onOpen }: { message: Message; onOpen: () => void }) {
  return (
    <button type="button" class="preview-button" title={t("payload.open")} onClick={onOpen}>
      <Preview message={message} />
    </button>
  );
}

/** The columns that every table of messages starts with. */
export function messageColumns<T extends Message>(open: (message: T) => void): Column<T>[] {
  return [
    { label: t("label.topic"), kind: "main", cell: (message) => <code>{message.topic}</code> },
    {
      label: t("label.payload"),
      cell: (message) => <PreviewButton message={message} onOpen={() => open(message)} />,
    },
  ];
}

function messageFacts(message: Message): Fact[] {
  const { properties = {}, time, expiresAt } = message;
  const expiry = properties.messageExpiryInterval;
  const userProperties = properties.userProperties?.map(({ name, value }) => `${name}: ${value}`);
  return [
    [t("message.published"), time && formatDateTime(time)],
    [t("message.publisher"), <Publisher key="publisher" id={message.clientId} />],
    [t("label.user"), message.username],
    [t("label.expires"), expiresAt ? formatDateTime(expiresAt) : expiry && formatDuration(expiry)],
    [t("message.contentType"), properties.contentType],
    [t("message.responseTopic"), properties.responseTopic],
    [t("message.correlationData"), properties.correlationData],
    [t("message.userProperties"), userProperties?.join("\n")],
  ];
}

export function MessageView({ message }: { message: Message }) {
  const { kind, text, cut } = renderPayload(message);
  return (
    <div class="stack tight">
      <div class="row">
        <Badge tone="info">{t(`payload.${kind}`)}</Badge>
        <Badge>{formatBytes(message.size)}</Badge>
        <Badge>QoS {message.qos}</Badge>
        {message.retain && <Badge>{t("message.retained")}</Badge>}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <pre class={`payload ${kind}`} tabIndex={0}>
        {message.size === 0 ? t("payload.empty") : text}
      </pre>
      {(cut || message.truncated) && <p class="muted small">{t("payload.cut")}</p>}
      <Facts facts={messageFacts(message)} />
    </div>
  );
}

export function MessageDialog({ message, onClose }: { message: Message; onClose: () => void }) {
  return (
    <Dialog title={message.topic} onClose={onClose}>
      <MessageView message={message} />
    </Dialog>
  );
}
