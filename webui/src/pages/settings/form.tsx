import type { ComponentChildren } from "preact";
import { url } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Settings } from "../../api/types";
import { changedMembers } from "../../lib/changes";
import type { Editor } from "../../ui/editor";
import { asItIs, StoredForm } from "../../ui/stored-form";

interface SettingsFormProps {
  agree?: (draft: Settings, stored: Settings) => Promise<boolean>;
  children: (editor: Editor<Settings>) => ComponentChildren;
}

/** Loads the settings, lets its children edit any part, and saves what they changed. */
export function SettingsForm({ agree, children }: SettingsFormProps) {
  return (
    <StoredForm<Settings, Settings>
      resource={useResource(url("settings"))}
      method="PATCH"
      toDraft={asItIs}
      toBody={(draft, stored) => changedMembers(stored, draft)}
      agree={agree}
    >
      {children}
    </StoredForm>
  );
}
