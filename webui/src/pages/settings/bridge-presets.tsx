// What a new bridge needs for the peers that are asked for most.

import { useState } from "preact/hooks";
import type { BridgeConfig } from "../../api/types";
import { t } from "../../i18n";
import { Binding } from "../../lib/binding";
import { SelectField } from "../../ui/fields";
import { Card } from "../../ui/layout";

type Settings = Pick<BridgeConfig, "tls" | "maxInflight" | "messagesPerSecond">;

interface Preset {
  /** A product's name, which is not translated. */
  title?: string;
  address: string;
  settings: Settings;
}

const PLAIN: Settings = { tls: false, maxInflight: 0, messagesPerSecond: 0 };
/** Both clouds allow a connection 100 messages a second, and the network bunches them. */
const CLOUD_RATE = 90;

const PRESETS = {
  other: { address: "mqtt.example.com", settings: PLAIN },
  aws: {
    title: "AWS IoT Core",
    address: "PREFIX-ats.iot.REGION.amazonaws.com",
    settings: { tls: true, maxInflight: 100, messagesPerSecond: CLOUD_RATE },
  },
  azure: {
    title: "Azure Event Grid",
    address: "NAMESPACE.REGION-1.ts.eventgrid.azure.net",
    settings: { ...PLAIN, tls: true, messagesPerSecond: CLOUD_RATE },
  },
  mosquitto: {
    title: "Mosquitto",
    address: "mosquitto.example.com",
    settings: { ...PLAIN, maxInflight: 20 },
  },
} as const satisfies Record<string, Preset>;

export type PresetName = keyof typeof PRESETS;

const presetOf = (name: PresetName): Preset => PRESETS[name];

export interface ChosenPreset {
  name: PresetName;
  exampleAddress: string;
  choose(name: PresetName): void;
}

/** Choosing one sets only what presets differ in, so nothing that was typed elsewhere is lost. */
export function usePreset(draft: Binding<BridgeConfig>): ChosenPreset {
  const [name, setName] = useState<PresetName>("other");
  return {
    name,
    exampleAddress: presetOf(name).address,
    choose(next) {
      setName(next);
      draft.update((bridge) => ({ ...bridge, ...presetOf(next).settings }));
    },
  };
}

export function PresetCard({ preset }: { preset: ChosenPreset }) {
  const names = Object.keys(PRESETS) as PresetName[];
  return (
    <Card title={t("bridge.preset")} description={t("bridge.preset.text")} beside>
      <SelectField
        bind={new Binding(preset.name, (change) => preset.choose(change(preset.name)), "preset")}
        label={t("bridge.preset.label")}
        hint={t(`bridge.preset.${preset.name}`)}
        options={names.map((name) => [name, presetOf(name).title ?? t("bridge.preset.any")])}
      />
    </Card>
  );
}
