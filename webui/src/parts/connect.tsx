import { stats } from "../api/resource";
import type { AclRule } from "../api/types";
import { sampleTopic, splitAddress } from "../lib/mqtt";
import { shellCommand } from "../lib/shell";
import { useStore } from "../lib/store";
import { Copyable } from "../ui/copy";

interface Login {
  username: string;
  acl: readonly AclRule[];
  password?: string;
}

/** A mosquitto_pub line that publishes to this broker as the user. */
export function PublishCommand({ username, acl, password = "PASSWORD" }: Login) {
  const listeners = useStore(stats)?.listeners ?? [];
  const [plain, secure] = ["mqtt.tcp", "mqtt.tls"].map((key) =>
    listeners.find(({ name }) => name === key),
  );
  const port = splitAddress((plain ?? secure)?.address ?? ":1883").port;
  const host = splitAddress(`${location.hostname}:${port}`).host;
  const words = [
    ["mosquitto_pub", "-h", host, "-p", port],
    !plain && secure ? ["--cafile", "cert.pem"] : [],
    ["-u", username, "-P", password],
    ["-t", sampleTopic(username, acl), "-m", "hello"],
  ];
  return <Copyable text={shellCommand(words.flat())} />;
}
