import type { Drops } from "../api/types";
import { reasonText } from "../i18n";
import { formatCount } from "../lib/format";

/** Lost messages by reason, the commonest first. */
export function DropList({ drops }: { drops: Drops }) {
  return (
    <ul class="lines">
      {Object.entries(drops)
        .sort(([, a], [, b]) => b - a)
        .map(([reason, count]) => (
          <li key={reason}>
            <span>{reasonText(reason)}</span>
            <strong>{formatCount(count)}</strong>
          </li>
        ))}
    </ul>
  );
}
