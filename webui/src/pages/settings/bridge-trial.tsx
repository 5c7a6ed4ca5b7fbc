import { useState } from "preact/hooks";
import { request, url } from "../../api/client";
import type { BridgeConfig, BridgeTestReport } from "../../api/types";
import { t } from "../../i18n";
import { sameJson } from "../../lib/changes";
import { formatDuration } from "../../lib/format";
import { Button } from "../../ui/button";
import type { Editor } from "../../ui/editor";
import { Card } from "../../ui/layout";
import { Notice } from "../../ui/status";

/** The rules are not tried, so they need not be filled in yet. */
const triedOf = (bridge: BridgeConfig): BridgeConfig => ({ ...bridge, rules: [] });

function Report({ report }: { report: BridgeTestReport }) {
  const { ok, error, clientId, maxQos, retains, sessionSeconds } = report;
  return (
    <Notice tone={ok ? "good" : "bad"} title={t(ok ? "bridge.test.ok" : "bridge.test.failed")}>
      {!ok && <p>{error}</p>}
      {maxQos !== undefined && <p>{t("bridge.test.maxQos", { qos: maxQos })}</p>}
      {retains === false && <p>{t("bridge.test.noRetain")}</p>}
      {sessionSeconds !== undefined && (
        <p>{t("bridge.test.session", { time: formatDuration(sessionSeconds) })}</p>
      )}
      <p class="small">{t("bridge.test.clientId", { clientId })}</p>
    </Notice>
  );
}

export function TrialCard({ editor }: { editor: Editor<BridgeConfig> }) {
  const [result, setResult] = useState<{ of: BridgeConfig; report: BridgeTestReport } | null>(null);
  const test = async (draft: BridgeConfig): Promise<void> => {
    const tried = triedOf(draft);
    setResult(null);
    setResult({ of: tried, report: await request("POST", url("bridges/test"), tried) });
  };
  return (
    <Card title={t("bridge.test.title")} description={t("bridge.test.text")} beside>
      <div class="row">
        <Button icon="play" busy={editor.busy} onClick={() => editor.run(test)}>
          {t("bridge.test")}
        </Button>
      </div>
      {result && sameJson(result.of, triedOf(editor.draft.value)) && (
        <Report report={result.report} />
      )}
    </Card>
  );
}
