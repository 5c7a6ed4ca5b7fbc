import type { FunctionComponent } from "preact";
import { type Key, t } from "../i18n";
import { href, route } from "../lib/router";
import { useStore } from "../lib/store";
import { Empty, Page } from "./layout";

export interface Section {
  /** The second segment of the address; "" for the section that the page opens with. */
  readonly path: string;
  readonly label: Key;
  readonly view: FunctionComponent;
}

export function NotFound() {
  return <Empty icon="search" title={t("notFound.title")} text={t("notFound.text")} />;
}

/** A page whose tabs each have an address of their own. */
export function SectionedPage(props: { title: string; sections: readonly Section[] }) {
  const [page = "", path = ""] = useStore(route).segments;
  const current = props.sections.find((section) => section.path === path);
  const View = current?.view ?? NotFound;
  return (
    <Page title={props.title}>
      <nav class="tabs" aria-label={props.title}>
        {props.sections.map((section) => (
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
