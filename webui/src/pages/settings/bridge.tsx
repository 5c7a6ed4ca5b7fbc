import { request, url } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Bridge, BridgeConfig, BridgeRule } from "../../api/types";
import { t } from "../../i18n";
import type { Binding } from "../../lib/binding";
import { changedMembers } from "../../lib/changes";
import { href, navigate } from "../../lib/router";
import { TrustFields } from "../../parts/trust";
import { CreateForm, useEditor } from "../../ui/editor";
import {
  CheckField,
  Fields,
  FilterField,
  Folded,
  NumberField,
  QosField,
  SelectField,
  TextField,
} from "../../ui/fields";
import { Card } from "../../ui/layout";
import { ListEditor } from "../../ui/list-editor";
import { StoredForm } from "../../ui/stored-form";
import { toast } from "../../ui/toast";
import { PresetCard, usePreset } from "./bridge-presets";
import { TrialCard } from "./bridge-trial";

const LIST = href(["settings", "bridges"]);
const DIRECTIONS = ["out", "in", "both"] as const;
const BLANK_RULE: BridgeRule = {
  filter: "",
  direction: "out",
  qos: 1,
  localPrefix: "",
  remotePrefix: "",
};
/** The broker's defaults: a new bridge is sent without those that were left alone. */
const BLANK: BridgeConfig = {
  name: "",
  enabled: true,
  address: "",
  tls: false,
  ca: "",
  cert: "",
  key: "",
  insecure: false,
  alpn: "",
  username: "",
  password: "",
  clientId: "",
  protocolVersion: 5,
  keepAlive: 60,
  cleanSession: false,
  stateTopic: "",
  maxInflight: 0,
  messagesPerSecond: 0,
  forwardRetain: true,
  rules: [BLANK_RULE],
};

interface ConnectionProps {
  draft: Binding<BridgeConfig>;
  isNew?: boolean;
  exampleAddress?: string;
}

function Connection({ draft, isNew, exampleAddress }: ConnectionProps) {
  const { tls, ca, cert, key, alpn } = draft.value;
  return (
    <Card title={isNew ? t("bridges.new") : draft.value.name} description={t("bridge.text")} beside>
      <Fields>
        <TextField
          bind={draft.at("name")}
          label={t("label.name")}
          placeholder="cloud"
          disabled={!isNew}
        />
        <TextField
          bind={draft.at("address")}
          label={t("label.address")}
          hint={t("bridge.address.hint")}
          placeholder={exampleAddress}
          mono
        />
        <TextField bind={draft.at("username")} label={t("label.username")} />
        <TextField bind={draft.at("password")} label={t("label.password")} type="password" />
        <TextField
          bind={draft.at("clientId")}
          label={t("label.clientId")}
          placeholder={t("label.optional")}
        />
        <SelectField
          bind={draft.at("protocolVersion")}
          label={t("label.protocol")}
          options={[
            [5, "MQTT 5.0"],
            [4, "MQTT 3.1.1"],
          ]}
        />
        <NumberField
          bind={draft.at("keepAlive")}
          label={t("label.keepAlive")}
          suffix={t("unit.seconds")}
        />
      </Fields>
      <CheckField bind={draft.at("enabled")} label={t("label.enabled")} />
      <CheckField bind={draft.at("tls")} label={t("bridge.tls")} />
      {(tls || ca + cert + key + alpn !== "") && (
        <Folded title={t("certificate.title")}>
          <TrustFields ca={draft.at("ca")} insecure={draft.at("insecure")} />
          <TextField bind={draft.at("cert")} label={t("tls.cert")} rows={3} mono />
          <TextField bind={draft.at("key")} label={t("tls.key")} rows={3} mono />
          <TextField
            bind={draft.at("alpn")}
            label={t("bridge.alpn")}
            hint={t("bridge.alpn.hint")}
            placeholder={t("label.optional")}
            mono
          />
        </Folded>
      )}
      <Folded title={t("bridge.more")}>
        <Fields>
          <NumberField
            bind={draft.at("messagesPerSecond")}
            label={t("bridge.messagesPerSecond")}
            hint={t("bridge.messagesPerSecond.hint")}
          />
          <NumberField
            bind={draft.at("maxInflight")}
            label={t("bridge.maxInflight")}
            hint={t("bridge.maxInflight.hint")}
          />
          <TextField
            bind={draft.at("stateTopic")}
            label={t("bridge.stateTopic")}
            hint={t("bridge.stateTopic.hint")}
            placeholder={t("label.optional")}
            mono
            wide
          />
        </Fields>
        <CheckField
          bind={draft.at("cleanSession")}
          label={t("bridge.cleanSession")}
          hint={t("bridge.cleanSession.hint")}
        />
      </Folded>
    </Card>
  );
}

function Forwarding({ draft }: { draft: Binding<BridgeConfig> }) {
  return (
    <Card title={t("bridge.rules")} description={t("bridge.rules.text")}>
      <ListEditor bind={draft.at("rules")} label={t("bridge.rules")} blank={BLANK_RULE} ordered>
        {(rule) => (
          <>
            <FilterField bind={rule.at("filter")} example="sensors/#" />
            <SelectField
              bind={rule.at("direction")}
              label={t("bridge.direction")}
              options={DIRECTIONS.map((direction) => [direction, t(`bridge.${direction}`)])}
            />
            <QosField bind={rule.at("qos")} />
            <TextField bind={rule.at("localPrefix")} label={t("bridge.localPrefix")} mono />
            <TextField bind={rule.at("remotePrefix")} label={t("bridge.remotePrefix")} mono />
          </>
        )}
      </ListEditor>
      <CheckField bind={draft.at("forwardRetain")} label={t("bridge.forwardRetain")} />
    </Card>
  );
}

export function NewBridge() {
  const editor = useEditor(BLANK);
  const preset = usePreset(editor.draft);
  const create = async (bridge: BridgeConfig): Promise<void> => {
    await request("POST", url("bridges"), {
      ...changedMembers(BLANK, bridge),
      rules: bridge.rules,
    });
    toast(t("form.saved"));
    navigate(LIST);
  };
  return (
    <CreateForm editor={editor} create={create} action={t("action.save")} cancelHref={LIST}>
      <PresetCard preset={preset} />
      <Connection draft={editor.draft} exampleAddress={preset.exampleAddress} isNew />
      <TrialCard editor={editor} />
      <Forwarding draft={editor.draft} />
    </CreateForm>
  );
}

const toConfig = ({ state, node, lastError, since, counters, ...config }: Bridge): BridgeConfig =>
  config;

export function BridgeEditor({ name }: { name: string }) {
  return (
    <StoredForm
      resource={useResource<Bridge>(url(["bridges", name]))}
      method="PATCH"
      toDraft={toConfig}
      toBody={(draft, stored) => changedMembers(toConfig(stored), draft)}
      onSaved={(_, dirty) => dirty || navigate(LIST)}
      cancelHref={LIST}
    >
      {(editor) => (
        <>
          <Connection draft={editor.draft} />
          <TrialCard editor={editor} />
          <Forwarding draft={editor.draft} />
        </>
      )}
    </StoredForm>
  );
}
