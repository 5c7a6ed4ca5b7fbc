export type Query = Readonly<Record<string, string | number | boolean | null | undefined>>;

/** "?a=1&b=2", without the parameters that are empty; "" if none is left. */
export function queryString(query: Query): string {
  const pairs = Object.entries(query)
    .filter(([, value]) => (value ?? "") !== "")
    .map(([name, value]) => `${encodeURIComponent(name)}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}
