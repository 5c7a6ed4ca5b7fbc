// A form over something stored, which others may change too. A save names the version that the
// draft started from. If the server holds a newer one, nothing is saved: the draft's changes are
// carried over to that version, and the user is shown what is new in it before saving again.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { type ApiError, requestTagged, type Tagged } from "../api/client";
import { useProvisioned } from "../api/provision";
import type { Resource } from "../api/resource";
import { useMay } from "../api/role";
import { t } from "../i18n";
import { bothEdits, type Difference, differences, rebase, sameJson } from "../lib/changes";
import { Button } from "./button";
import { Conflict } from "./conflict";
import { CancelLink, type Editor, SaveBar, useEditor } from "./editor";
import { Form } from "./form";
import { Loaded } from "./loaded";
import { Notice } from "./status";
import { toast } from "./toast";

/** S is the thing as the API has it, and D as the form holds it. */
interface StoredFormProps<S, D> {
  resource: Resource<S>;
  method: "PUT" | "PATCH";
  toDraft: (stored: S) => D;
  toBody: (draft: D, stored: S) => unknown;
  /** Resolves to whether to go ahead with a save. */
  agree?: (draft: D, stored: S) => Promise<boolean>;
  /** `dirty`: more was typed during the save. */
  onSaved?: (stored: S, dirty: boolean) => void;
  cancelHref?: string;
  /** Shown when the server says that there is no such thing. */
  missing?: ComponentChildren;
  children: (editor: Editor<D>, stored: S) => ComponentChildren;
}

function Editing<S, D>(props: StoredFormProps<S, D> & { loaded: Tagged<S> }) {
  const { resource, loaded, toDraft } = props;
  const address = resource.address ?? "";
  const [version, setVersion] = useState(loaded);
  const [conflict, setConflict] = useState<Difference[] | null>(null);
  const editor = useEditor(toDraft(loaded.data));

  const adopt = (next: Tagged<S>, draft?: D): void => {
    setVersion(next);
    resource.replace(next);
    setConflict(null);
    editor.accept(toDraft(next.data), draft);
  };

  // A tab that comes back into view reads again. With nothing to lose, the form follows.
  useLayoutEffect(() => {
    if (!editor.dirty && !editor.busy && loaded.etag !== version.etag) adopt(loaded);
  }, [loaded.data]);

  const save = async (draft: D, base: Tagged<S>): Promise<void> => {
    const body = props.toBody(draft, base.data);
    let stored: Tagged<S>;
    try {
      stored = await requestTagged<S>(props.method, address, body, { ifMatch: base.etag });
    } catch (error) {
      if ((error as ApiError).code !== "changed") throw error;
      const newer = await requestTagged<S>("GET", address);
      if (newer.etag === base.etag) throw error;
      return catchUp(draft, base, newer);
    }
    const rest = rebase(draft, editor.current(), toDraft(stored.data));
    adopt(stored, rest);
    toast(t("form.saved"));
    props.onSaved?.(stored.data, !sameJson(rest, toDraft(stored.data)));
  };

  const catchUp = async (draft: D, base: Tagged<S>, newer: Tagged<S>): Promise<void> => {
    const [before, after] = [toDraft(base.data), toDraft(newer.data)];
    adopt(newer, rebase(before, editor.current(), after, bothEdits));
    // A change to what this form does not show, such as another page of settings, is no conflict.
    const shown = differences(before, after).filter(({ path }) => editor.captions.has(path));
    if (shown.length > 0) setConflict(shown);
    else await save(rebase(before, draft, after, bothEdits), newer);
  };

  const submit = async (draft: D): Promise<void> => {
    if (!editor.dirty || (await props.agree?.(draft, version.data)) === false) return;
    setConflict(null);
    await save(draft, version);
  };

  const provisioned = useProvisioned()(address);
  if (!useMay("admin") || provisioned)
    return (
      <fieldset class="stack read-only" disabled>
        <Notice>{t(provisioned ? "provision.text" : "role.readOnly")}</Notice>
        {props.children(editor, version.data)}
      </fieldset>
    );

  const footer = (
    <>
      {conflict && <Conflict changes={conflict} captions={editor.captions} />}
      <SaveBar dirty={editor.dirty}>
        {editor.dirty && (
          <Button variant="quiet" onClick={() => adopt(loaded)}>
            {t("action.discard")}
          </Button>
        )}
        {props.cancelHref && <CancelLink href={props.cancelHref} />}
        <Button type="submit" variant="primary" busy={editor.busy} disabled={!editor.dirty}>
          {t("action.save")}
        </Button>
      </SaveBar>
    </>
  );
  return (
    <Form form={editor} onSubmit={submit} footer={footer}>
      {props.children(editor, version.data)}
    </Form>
  );
}

export function StoredForm<S, D>(props: StoredFormProps<S, D>) {
  const { resource } = props;
  return (
    <Loaded resource={resource} missing={props.missing}>
      {(data) => <Editing {...props} loaded={{ data, etag: resource.etag }} />}
    </Loaded>
  );
}

/** For `toDraft` and `toBody`, where a form holds a thing as the API has it. */
export const asItIs = <T,>(value: T): T => value;
