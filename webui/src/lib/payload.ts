// Turns a payload into text to read: JSON indented, binary as a hex dump.

export interface Payload {
  readonly payload: string;
  readonly encoding: "text" | "base64";
}

export interface Rendering {
  readonly kind: "text" | "json" | "binary";
  readonly text: string;
  /** Only the start of the payload is in `text`. */
  readonly cut: boolean;
}

const MAX_TEXT = 65_536;
const MAX_HEX_BYTES = 4096;
const MAX_INDENT = 24;
const PREVIEW_LENGTH = 160;
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g;

/** The first bytes of base64 text, each as one character. */
const leadingBytes = (base64: string, count: number): string =>
  atob(base64.slice(0, Math.ceil(count / 3) * 4)).slice(0, count);

const hex = (bytes: string): string =>
  Array.from(bytes, (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");

/** Sixteen would not fit beside the tree, nor on a phone. */
const HEX_ROW_BYTES = 8;

function hexDump(bytes: string): string {
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += HEX_ROW_BYTES) {
    const row = bytes.slice(offset, offset + HEX_ROW_BYTES);
    const address = offset.toString(16).padStart(4, "0");
    lines.push(
      `${address}  ${hex(row).padEnd(3 * HEX_ROW_BYTES - 1)}  ${row.replace(/[^ -~]/g, ".")}`,
    );
  }
  return lines.join("\n");
}

function isJsonDocument(text: string): boolean {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null;
  } catch {
    return false;
  }
}

/** Moves only white space: a round trip through JSON.parse would round 64-bit numbers. */
function indentJson(text: string): string {
  let depth = 0;
  const newline = (): string => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  return text.replace(JSON_TOKEN, (token) => {
    switch (token) {
      case "{":
      case "[":
        depth++;
        return token + newline();
      case "}":
      case "]":
        depth--;
        return newline() + token;
      case ",":
        return token + newline();
      case ":":
        return ": ";
      default:
        return token.startsWith('"') ? token : token.replace(/\s/g, "");
    }
  });
}

export function renderPayload({ payload, encoding }: Payload): Rendering {
  if (encoding === "base64") {
    const bytes = leadingBytes(payload, MAX_HEX_BYTES + 1);
    const cut = bytes.length > MAX_HEX_BYTES;
    return { kind: "binary", text: hexDump(bytes.slice(0, MAX_HEX_BYTES)), cut };
  }
  const cut = payload.length > MAX_TEXT;
  return !cut && isJsonDocument(payload)
    ? { kind: "json", text: indentJson(payload), cut }
    : { kind: "text", text: payload.slice(0, MAX_TEXT), cut };
}

/** One short line for a table. */
export function previewPayload({ payload, encoding }: Payload): string {
  const text = encoding === "base64" ? hex(leadingBytes(payload, PREVIEW_LENGTH)) : payload;
  const line = text.slice(0, PREVIEW_LENGTH).replace(/\s+/g, " ");
  return text.length > PREVIEW_LENGTH ? `${line}…` : line;
}

/** Of typed bytes such as "de ad BEEF"; null unless they are whole pairs of hex digits. */
export function hexToBase64(typed: string): string | null {
  const digits = typed.replace(/\s/g, "");
  if (digits.length % 2 !== 0 || /[^\da-f]/i.test(digits)) return null;
  return btoa(digits.replace(/../g, (pair) => String.fromCharCode(Number.parseInt(pair, 16))));
}
