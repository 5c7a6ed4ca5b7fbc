import type { ComponentChildren } from "preact";
import type { BrokerLimit, BrokerSettings, Settings } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { formatBytes, formatDuration } from "../../lib/format";
import { confirm } from "../../ui/dialog";
import { CheckField, Fields, NumberField, SelectField } from "../../ui/fields";
import { Card } from "../../ui/layout";
import { SettingsForm } from "./form";

const GROUPS = {
  connections: [
    "maxConnections",
    "maxConnectionsPerAddress",
    "maxPacketSize",
    "maxKeepAlive",
    "receiveMaximum",
    "maxTopicAliases",
    "connectTimeoutSeconds",
  ],
  sessions: [
    "maxSessionExpiry",
    "maxOfflineSessions",
    "maxSubscriptions",
    "maxTopicLevels",
    "willGraceSeconds",
  ],
  queues: ["maxInflight", "maxQueuedMessages", "maxQueuedBytes", "maxTotalQueuedBytes"],
  flood: ["messagesPerSecond", "messageBurst", "bytesPerSecond", "byteBurst"],
  storage: ["maxRetainedBytes", "maxDelayedMessages"],
} as const satisfies Record<string, readonly BrokerLimit[]>;

/** Bytes and seconds are repeated beside the number, in a unit that is easy to read. */
const UNITS: Partial<Record<BrokerLimit, (value: number) => string>> = {
  maxPacketSize: formatBytes,
  maxQueuedBytes: formatBytes,
  maxTotalQueuedBytes: formatBytes,
  maxRetainedBytes: formatBytes,
  bytesPerSecond: formatBytes,
  byteBurst: formatBytes,
  maxKeepAlive: formatDuration,
  maxSessionExpiry: formatDuration,
  connectTimeoutSeconds: formatDuration,
  willGraceSeconds: formatDuration,
};

function meaning(limit: BrokerLimit, value: number): string | undefined {
  if (value > 0) return UNITS[limit]?.(value);
  if (value < 0 || limit === "connectTimeoutSeconds") return undefined;
  if (limit === "maxTopicAliases" || limit === "willGraceSeconds") return t("state.off");
  return t(
    limit === "messageBurst" || limit === "byteBurst" ? "broker.oneSecond" : "broker.noLimit",
  );
}

interface GroupProps {
  name: keyof typeof GROUPS;
  broker: Binding<BrokerSettings>;
  children?: ComponentChildren;
}

function Group({ name, broker, children }: GroupProps) {
  return (
    <Card title={t(`broker.${name}`)} description={t(`broker.${name}.text`)} beside>
      <Fields>
        {GROUPS[name].map((limit) => (
          <NumberField
            key={limit}
            bind={broker.at(limit)}
            label={t(`broker.${limit}`)}
            suffix={meaning(limit, broker.value[limit])}
          />
        ))}
        {children}
      </Fields>
    </Card>
  );
}

function Groups({ broker }: { broker: Binding<BrokerSettings> }) {
  return (
    <>
      <Group name="connections" broker={broker}>
        <CheckField
          bind={broker.at("allowControlCharacters")}
          label={t("broker.allowControlCharacters")}
          hint={t("broker.allowControlCharacters.hint")}
          wide
        />
      </Group>
      <Group name="sessions" broker={broker}>
        <SelectField
          bind={broker.at("takeover")}
          label={t("broker.takeover")}
          options={[
            ["sameUser", t("broker.sameUser")],
            ["anyUser", t("broker.anyUser")],
          ]}
          wide
        />
      </Group>
      <Group name="queues" broker={broker}>
        <SelectField
          bind={broker.at("queueOverflow")}
          label={t("broker.queueOverflow")}
          options={[
            ["dropOldest", t("broker.dropOldest")],
            ["dropNewest", t("broker.dropNewest")],
          ]}
          wide
        />
      </Group>
      <Group name="flood" broker={broker}>
        <SelectField
          bind={broker.at("floodScope")}
          label={t("scope.title")}
          options={[
            ["connection", t("scope.connection")],
            ["user", t("scope.user")],
          ]}
          wide
        />
      </Group>
      <Group name="storage" broker={broker}>
        <SelectField
          bind={broker.at("durability")}
          label={t("broker.durability")}
          options={[
            ["power", t("broker.power")],
            ["crash", t("broker.crash")],
          ]}
          wide
        />
      </Group>
    </>
  );
}

/** A CONNECT with a client id, a login and a will can be about this long. */
const SMALL_PACKET_BYTES = 256;

async function agreeToSmallPackets(draft: Settings, stored: Settings): Promise<boolean> {
  const size = draft.broker.maxPacketSize;
  if (size === stored.broker.maxPacketSize || size <= 0 || size >= SMALL_PACKET_BYTES) return true;
  return confirm({
    title: t("broker.smallPackets.title", { size: formatBytes(size) }),
    text: t("broker.smallPackets.text"),
    action: t("action.save"),
  });
}

export function Broker() {
  return (
    <SettingsForm agree={agreeToSmallPackets}>
      {({ draft }) => <Groups broker={draft.at("broker")} />}
    </SettingsForm>
  );
}
