/** A POSIX command line whose words stay words, whatever they hold. */
export function shellCommand(words: readonly string[]): string {
  return words
    .map((word) => (/^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
}
