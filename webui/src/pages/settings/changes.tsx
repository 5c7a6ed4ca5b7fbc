import type { Preview, Sections } from "../../api/types";
import { type Key, t } from "../../i18n";
import { formatCount } from "../../lib/format";
import { type Fact, Facts } from "../../ui/layout";
import { type Column, Table } from "../../ui/table";

type Row = [name: string, counts: Sections[string]];

const SECTION_LABELS: Record<string, Key> = {
  users: "nav.users",
  groups: "nav.groups",
  admins: "admins.title",
  tokens: "tokens.title",
  settings: "nav.settings",
  mqttAuth: "settings.auth",
  rules: "nav.rules",
  bridges: "settings.bridges",
  sinks: "nav.sinks",
  bans: "nav.bans",
};
const COUNT_TONES = {
  added: "good",
  changed: "warn",
  removed: "bad",
  unchanged: "neutral",
} as const;

function countColumn(count: keyof typeof COUNT_TONES): Column<Row> {
  return {
    label: t(`changes.${count}`),
    kind: "number",
    cell: ([, counts]) => (
      <span class={counts[count] > 0 ? `count ${COUNT_TONES[count]}` : "muted"}>
        {formatCount(counts[count])}
      </span>
    ),
  };
}

function sectionName([name]: Row): string {
  const label = SECTION_LABELS[name];
  return label ? t(label) : name;
}

interface ChangesProps {
  sections: Sections;
  changes: Preview["changes"];
}

/** The server names only the first few of each kind. */
function Names({ sections, changes }: ChangesProps) {
  const facts = Object.entries(sections).flatMap((row) =>
    (["added", "changed", "removed"] as const).map((kind): Fact => {
      const names = changes.filter(({ section, effect }) => section === row[0] && effect === kind);
      const rest = row[1][kind] - names.length;
      return [
        `${sectionName(row)} · ${t(`changes.${kind}`)}`,
        names.length === 0 ? (
          ""
        ) : (
          <>
            {names.map(({ name }, index) => (
              <div key={index}>
                <code>{name}</code>
              </div>
            ))}
            {rest > 0 && t("changes.more", { total: rest })}
          </>
        ),
      ];
    }),
  );
  return <Facts facts={facts} />;
}

/** What an import does to each part of the configuration. */
export function Changes({ sections, changes }: ChangesProps) {
  const counts = Object.keys(COUNT_TONES) as (keyof typeof COUNT_TONES)[];
  return (
    <>
      <div class="inset">
        <Table
          rows={Object.entries(sections)}
          rowKey={([name]) => name}
          columns={[
            { label: t("changes.section"), kind: "main", cell: sectionName },
            ...counts.map(countColumn),
          ]}
        />
      </div>
      <Names sections={sections} changes={changes} />
    </>
  );
}
