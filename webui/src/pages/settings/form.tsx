import type { ComponentChildren } from "preact";
import { request, url } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Settings } from "../../api/types";
import { changedMembers, sameJson } from "../../lib/binding";
import { type Editor, EditorForm, useEditor } from "../../ui/editor";
import { Loaded } from "../../ui/loaded";

interface SettingsFormProps {
  children: (editor: Editor<Settings>) => ComponentChildren;
}

function Editing({ stored, children }: SettingsFormProps & { stored: Settings }) {
  const editor = useEditor(stored);
  const { saved } = editor;
  const save = ({ broker, smtp, alerts }: Settings) =>
    request<Settings>("PATCH", url("settings"), {
      broker: changedMembers(saved.broker, broker),
      // Whole, masks included, so that the server can refuse to send a kept password to a new host.
      smtp: sameJson(saved.smtp, smtp) ? {} : smtp,
      alerts: changedMembers(saved.alerts, alerts),
    });
  return (
    <EditorForm editor={editor} save={save}>
      {children(editor)}
    </EditorForm>
  );
}

/** Loads the settings, lets its children edit any part, and saves what they changed. */
export function SettingsForm({ children }: SettingsFormProps) {
  const resource = useResource<Settings>(url("settings"));
  return (
    <Loaded resource={resource}>{(stored) => <Editing stored={stored}>{children}</Editing>}</Loaded>
  );
}
