import type { ComponentChildren } from "preact";
import type { Paged } from "../api/paging";
import { useProvisioned } from "../api/provision";
import { t } from "../i18n";
import { IconButton } from "./button";
import { Empty } from "./layout";
import { Loaded, Loading } from "./loaded";
import { Badge } from "./status";

export interface Column<T> {
  readonly label: string;
  readonly cell: (row: T) => ComponentChildren;
  /** On a phone a row becomes a block, with its `main` cell on top and its `actions` beside it. */
  readonly kind?: "main" | "number" | "actions";
}

interface Shape<T> {
  columns: readonly Column<T>[];
  rowKey: (row: T, index: number) => string | number;
}

export function Table<T>({ columns, rows, rowKey }: Shape<T> & { rows: readonly T[] }) {
  return (
    <table class="table">
      <thead>
        <tr>
          {columns.map(({ label, kind }) => (
            <th key={label} scope="col" class={kind}>
              <span class={kind === "actions" ? "visually-hidden" : undefined}>{label}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={rowKey(row, index)}>
            {columns.map(({ label, kind, cell }) => (
              <td key={label} class={kind} data-label={label}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function actionsColumn<T>(cell: (row: T) => ComponentChildren): Column<T> {
  return { label: t("label.actions"), kind: "actions", cell };
}

/** Nothing, for a list that fits on one page. */
export function PageTurner<T>({ list: { previous, next, page } }: { list: Paged<T> }) {
  if (!previous && !next) return null;
  return (
    <span class="row">
      <IconButton
        icon="left"
        label={t("list.previous")}
        disabled={!previous}
        onClick={() => previous?.()}
      />
      {t("list.page", { page: page + 1 })}
      <IconButton icon="right" label={t("list.next")} disabled={!next} onClick={() => next?.()} />
    </span>
  );
}

interface Listing<T> {
  list: Paged<T>;
  /** Shown when there is nothing at all. */
  empty: ComponentChildren;
  /** A search or filter is set, so an empty list means only that nothing matches. */
  filtered?: boolean;
}

export function PagedList<T>(props: Listing<T> & { children: (items: T[]) => ComponentChildren }) {
  const { list } = props;
  const nothing = props.filtered ? (
    <Empty icon="search" title={t("list.noMatch")} text={t("list.noMatch.text")} />
  ) : (
    props.empty
  );
  return (
    <Loaded resource={list}>
      {({ items, total }) => {
        if (items.length === 0) return list.searching ? <Loading /> : nothing;
        return (
          <>
            {props.children(items)}
            <div class="pager row muted small">
              <span>{t("list.total", { total })}</span>
              <PageTurner list={list} />
            </div>
          </>
        );
      }}
    </Loaded>
  );
}

/** A row that is provisioned has a badge, and its buttons and switches are off. */
function marking<T>(column: Column<T>, isProvisioned: (row: T) => boolean): Column<T> {
  const cell = (row: T): ComponentChildren => {
    if (!isProvisioned(row)) return column.cell(row);
    if (column.kind !== "main") return <fieldset disabled>{column.cell(row)}</fieldset>;
    return (
      <div class="row">
        <div>{column.cell(row)}</div>
        <span title={t("provision.text")}>
          <Badge tone="info">{t("provision.badge")}</Badge>
        </span>
      </div>
    );
  };
  return { ...column, cell };
}

export function PagedTable<T>({ columns, rowKey, ...listing }: Shape<T> & Listing<T>) {
  const provisioned = useProvisioned();
  const collection = listing.list.address?.split("?")[0];
  const isProvisioned = (row: T): boolean =>
    provisioned(`${collection}/${encodeURIComponent(rowKey(row, 0))}`);
  const marked = columns.map((column) => marking(column, isProvisioned));
  return (
    <PagedList {...listing}>
      {(rows) => <Table columns={marked} rowKey={rowKey} rows={rows} />}
    </PagedList>
  );
}
