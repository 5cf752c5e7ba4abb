/** Throws a message for the model unless `old` stands exactly once in `text`. */
export function replaceOnce(text: string, old: string, replacement: string): string {
  const parts = text.split(old.replaceAll('\r\n', '\n'));
  if (parts.length === 1) throw new Error('"old_text" is not there. Copy it exactly, without line numbers.');
  if (parts.length > 2) throw new Error(`"old_text" is there ${parts.length - 1} times. Add the text around it.`);
  return parts.join(replacement.replaceAll('\r\n', '\n'));
}
