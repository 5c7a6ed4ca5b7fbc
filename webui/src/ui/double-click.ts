/**
 * For `onClickCapture`, where the first click of two may put another button under the pointer, or
 * must not be repeated: drops the second.
 */
export function dropSecondClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target as Element).closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}
