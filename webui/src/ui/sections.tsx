import type { FunctionComponent } from "preact";
import { may, useRole } from "../api/role";
import type { Role } from "../api/types";
import { type Key, t } from "../i18n";
import { href, route } from "../lib/router";
import { useStore } from "../lib/store";
import { Empty, Page } from "./layout";

export interface Section {
  /** The second segment of the address; "" for the section that the page opens with. */
  readonly path: string;
  readonly label: Key;
  readonly view: FunctionComponent;
  readonly needs?: Role;
}

export function NotFound() {
  return <Empty icon="search" title={t("notFound.title")} text={t("notFound.text")} />;
}

export function NotAllowed() {
  return <Empty icon="key" title={t("role.notAllowed")} text={t("role.notAllowed.text")} />;
}

/** A page whose tabs each have an address of their own. */
export function SectionedPage(props: { title: string; sections: readonly Section[] }) {
  const [page = "", path = ""] = useStore(route).segments;
  const current = props.sections.find((section) => section.path === path);
  const role = useRole();
  const offered = props.sections.filter(({ needs }) => may(role, needs));
  const View = may(role, current?.needs) ? (current?.view ?? NotFound) : NotAllowed;
  return (
    <Page title={props.title}>
      <nav class="tabs" aria-label={props.title}>
        {offered.map((section) => (
          <a
            key={section.path}
            href={href(section.path ? [page, section.path] : [page])}
            aria-current={section === current ? "page" : undefined}
          >
            {t(section.label)}
          </a>
        ))}
      </nav>
      <View />
    </Page>
  );
}
