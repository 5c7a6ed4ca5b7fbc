/** What the API refuses at either end of a name or filter: white space, seen or not. */
const OUTER_BLANKS = /^[\s\u0085\u200b\u2060]+|[\s\u0085\u200b\u2060]+$/g;

export const trim = (text: string): string => text.replace(OUTER_BLANKS, "");
