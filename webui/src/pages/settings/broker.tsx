import { BROKER_FIELDS, type BrokerSettings } from "../../api/models";
import type { Settings } from "../../api/types";
import { type Key, t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { formatBytes, formatDuration } from "../../lib/format";
import { confirm } from "../../ui/dialog";
import { CheckField, Fields, NumberField, OptionalNumberField, SelectField } from "../../ui/fields";
import { Card } from "../../ui/layout";
import { SettingsForm } from "./form";

type Setting = (typeof BROKER_FIELDS)[number];
type NumberSetting = Extract<Setting, { kind: "number" | "automatic" }>;

/** A group that is not listed here comes after these. */
const GROUPS = new Set<Setting["group"]>([
  "connections",
  "sessions",
  "queues",
  "flood",
  "storage",
  ...BROKER_FIELDS.map((setting) => setting.group),
]);

/** Bytes and seconds are repeated beside the number, in a unit that is easy to read. */
const UNITS = { bytes: formatBytes, seconds: formatDuration };

/** Where 0 does not mean "no limit". */
const ZERO: Partial<Record<NumberSetting["key"], Key>> = {
  maxTopicAliases: "state.off",
  willGraceSeconds: "state.off",
  messageBurst: "broker.oneSecond",
  byteBurst: "broker.oneSecond",
};

function meaning({ key, unit, minimum }: NumberSetting, value: number): string | undefined {
  if (value > 0) return unit ? UNITS[unit](value) : undefined;
  return value < 0 || minimum > 0 ? undefined : t(ZERO[key] ?? "broker.noLimit");
}

function Control({ setting, broker }: { setting: Setting; broker: Binding<BrokerSettings> }) {
  const label = t(`broker.${setting.key}`);
  switch (setting.kind) {
    case "number": {
      const bind = broker.at(setting.key);
      return <NumberField bind={bind} label={label} suffix={meaning(setting, bind.value)} />;
    }
    case "automatic": {
      const bind = broker.at(setting.key);
      const suffix = bind.value === null ? undefined : meaning(setting, bind.value);
      const placeholder = t("broker.automatic");
      return (
        <OptionalNumberField bind={bind} label={label} suffix={suffix} placeholder={placeholder} />
      );
    }
    case "boolean": {
      const hint = t(`broker.${setting.key}.hint`);
      return <CheckField bind={broker.at(setting.key)} label={label} hint={hint} wide />;
    }
    case "choice": {
      // tests/models/generate.py checks that each choice has its text.
      const options = setting.choices.map(
        (choice) => [choice, t(`broker.${setting.key}.${choice}` as Key)] as const,
      );
      return <SelectField bind={broker.at(setting.key)} label={label} options={options} wide />;
    }
  }
}

/** The numbers share rows; the other controls take a row each, below them. */
const SETTINGS = [...BROKER_FIELDS].sort((a, b) => Number("unit" in b) - Number("unit" in a));

function Groups({ broker }: { broker: Binding<BrokerSettings> }) {
  return (
    <>
      {[...GROUPS].map((name) => (
        <Card key={name} title={t(`broker.${name}`)} description={t(`broker.${name}.text`)} beside>
          <Fields>
            {SETTINGS.filter((setting) => setting.group === name).map((setting) => (
              <Control key={setting.key} setting={setting} broker={broker} />
            ))}
          </Fields>
        </Card>
      ))}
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
