import { url } from "../api/client";
import { useExplanation } from "../api/explain";
import { stats, useResource } from "../api/resource";
import type { Group, List, User } from "../api/types";
import { reasonText, t } from "../i18n";
import { fitsInTopic, OWN_BRANCH, samplePublish, splitAddress } from "../lib/mqtt";
import { shellCommand } from "../lib/shell";
import { useStore } from "../lib/store";
import { Copyable } from "../ui/copy";
import { Notice } from "../ui/status";

const EXAMPLE = { username: "sensor-42", acl: [OWN_BRANCH] };

/** Why the command would deliver nothing, if that is so. */
function Obstacle(props: { username: string; sample: ReturnType<typeof samplePublish> }) {
  const { username, sample } = props;
  const { explanation } = useExplanation({ action: "publish", username, ...sample });
  if (explanation?.allowed !== false) return null;
  const byRules = explanation.reason === "publish_denied";
  return (
    <Notice tone="warn" title={t("command.fails")}>
      <p>
        {byRules ? t("command.denied", { topic: sample.topic }) : reasonText(explanation.reason)}
      </p>
      {byRules && !fitsInTopic(username) && <p>{t("command.oddName")}</p>}
    </Notice>
  );
}

/** A mosquitto_pub line that publishes to this broker as the user; without one, an example. */
export function PublishCommand({ user }: { user: User | undefined }) {
  const { username } = user ?? EXAMPLE;
  const generatedPassword = user?.generatedPassword ?? "PASSWORD";
  const groups = useResource<List<Group>>(user?.groups[0] ? url("groups", { limit: 1000 }) : null);
  const sample = samplePublish(user ?? EXAMPLE, groups.data?.items);
  const { topic, clientId } = sample;
  const listeners = useStore(stats)?.listeners ?? [];
  const [plain, secure] = ["mqtt.tcp", "mqtt.tls"].map((key) =>
    listeners.find(({ name }) => name === key),
  );
  const port = splitAddress((plain ?? secure)?.address ?? ":1883").port;
  const host = splitAddress(`${location.hostname}:${port}`).host;
  const words = [
    ["mosquitto_pub", "-h", host, "-p", port],
    !plain && secure ? ["--cafile", "cert.pem"] : [],
    ["-u", username, "-P", generatedPassword],
    clientId ? ["-i", clientId] : [],
    ["-t", topic, "-m", "hello"],
  ];
  return (
    <>
      <Copyable text={shellCommand(words.flat())} />
      {user && <Obstacle username={username} sample={sample} />}
    </>
  );
}
