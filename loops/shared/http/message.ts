import { TextDecoder } from '@exodus/bytes/encoding-lite.js';

export type Header = readonly [name: string, value: string];

export function headerOf(headers: readonly Header[], name: string): string | undefined {
  return headers.find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

export function headerLines(headers: readonly Header[]): string[] {
  return headers.map(([name, value]) => `${name}: ${value}`);
}

/** `text/html` of `text/html; charset=utf-8`. */
export function mediaTypeOf(contentType = ''): string {
  return contentType.replace(/;.*/s, '').trim().toLowerCase();
}

/** A body as text, or a note in its place if it isn't text. */
export function bodyText(bytes: Uint8Array): string {
  const text = new TextDecoder().decode(bytes);
  return text.includes('\0') ? `(${bytes.length} bytes of binary data)` : text;
}

/** A bounded part of a text, on one line, that includes the place `at`. */
export function snippet(text: string, length: number, at = 0): string {
  const start = Math.max(0, Math.min(at - Math.floor(length / 3), text.length - length));
  const part = text.slice(start, start + length).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '');
  return `${start > 0 ? '…' : ''}${part.replace(/\s+/g, ' ').trim()}${start + length < text.length ? '…' : ''}`;
}
