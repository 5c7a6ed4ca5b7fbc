/**
 * A place in a form's draft: its value, how to change it, and its name as the API spells it in
 * an error, such as "acl[2].filter".
 */
export class Binding<T> {
  constructor(
    readonly value: T,
    readonly update: (change: (value: T) => T) => void,
    readonly path = "",
  ) {}

  set(value: T): void {
    this.update(() => value);
  }

  at<K extends keyof T & string>(key: K): Binding<T[K]> {
    return new Binding(
      this.value[key],
      (change) => this.update((whole) => ({ ...whole, [key]: change(whole[key]) })),
      this.path === "" ? key : `${this.path}.${key}`,
    );
  }

  items<E>(this: Binding<E[]>): Binding<E>[] {
    return this.value.map(
      (item, index) =>
        new Binding(
          item,
          (change) => this.update((list) => list.map((e, i) => (i === index ? change(e) : e))),
          `${this.path}[${index}]`,
        ),
    );
  }

  /** The same place, where the API calls it something else. */
  named(path: string): Binding<T> {
    return new Binding(this.value, this.update, path);
  }

  /** The same place, edited in another form: a list as lines of text, say. */
  as<U>(show: (value: T) => U, read: (shown: U) => T): Binding<U> {
    return new Binding(
      show(this.value),
      (change) => this.update((value) => read(change(show(value)))),
      this.path,
    );
  }

  /**
   * Whether an error about `field` belongs here. The API may name the place from further out
   * ("mqttAuth.sql.dsn") or name a part of it ("alerts.to[1]").
   */
  isNamedBy(field: string): boolean {
    const steps = (path: string): string => `.${path.replaceAll("[", ".[").replace(/^\./, "")}.`;
    return this.path !== "" && steps(field).includes(steps(this.path));
  }
}

export function moved<T>(list: readonly T[], from: number, to: number): T[] {
  const result = [...list];
  result.splice(to, 0, ...result.splice(from, 1));
  return result;
}

/** Without the members that are "", which the API would take for values. */
export function withoutBlanks<T extends object>(value: T): Partial<T> {
  return Object.fromEntries(
    Object.entries(value).filter(([, member]) => member !== ""),
  ) as Partial<T>;
}
