export type Params = Readonly<Record<string, string | number>>;

const FORM_INDEX: Partial<Record<Intl.LDMLPluralRule, number>> = { one: 0, few: 1 };

/** Of "one|other" or "one|few|many", the form that the language uses for the count. */
function pluralForm(template: string, count: number, locale: string): string {
  const forms = template.split("|");
  const index = FORM_INDEX[new Intl.PluralRules(locale).select(count)] ?? forms.length - 1;
  return forms[index] ?? template;
}

/** Chooses the plural form by `count`, then replaces each {name}. Values are never read again. */
export function fill(template: string, params: Params, locale: string): string {
  const { count } = params;
  const form = typeof count === "number" ? pluralForm(template, count, locale) : template;
  return form.replace(/\{(\w+)\}/g, (whole, name: string) => {
    const value = params[name] ?? whole;
    return typeof value === "number" ? value.toLocaleString(locale) : value;
  });
}
