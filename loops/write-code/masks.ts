// The model reads a file with masks for its secrets, and leaves them in place. What is written has the secrets again.
import { MASK } from 'loopchart';

function masksIn(text: string): string[] {
  return text.match(MASK) ?? [];
}

/** A mask that the file doesn't have stands for nothing. `wanted` are the user's words, which may ask for such text. */
export function maskProblem(before: string, after: string, wanted: string): string | undefined {
  const spare = masksIn(before);
  for (const mask of masksIn(after)) {
    if (spare.includes(mask)) spare.splice(spare.indexOf(mask), 1);
    else if (!wanted.includes(mask))
      return `${mask} stands for a secret that you can't see. Keep each mask where the file has it, and add or copy none. New code should get the secret from the environment or a setting.`;
  }
  return undefined;
}

/** `next` with the secrets that `masked`, the model's view of `text`, hides. */
export function withSecrets(next: string, masked: string, text: string): string {
  const lines = text.split('\n');
  const secrets = new Map<string, string>();
  for (const [index, line] of masked.split('\n').entries()) {
    const masks = masksIn(line);
    const values = masks.length > 0 ? hiddenIn(line, lines[index] ?? '') : [];
    for (const [at, mask] of masks.entries()) secrets.set(mask, values[at] ?? mask);
  }
  const restored = (code: string): string => code.replace(MASK, (mask) => secrets.get(mask) ?? mask);
  if (restored(masked) !== text)
    throw new Error("The file's secrets could not be kept in their places, so it is left as it is.");
  return restored(next);
}

/** What stands in `line` where `masked` has masks, or nothing if they differ elsewhere. */
function hiddenIn(masked: string, line: string): string[] {
  const [head = '', ...rest] = masked.replace(MASK, '\n').split('\n');
  if (!line.startsWith(head) || !line.endsWith(rest.at(-1) ?? '')) return [];
  const values: string[] = [];
  let from = head.length;
  for (const [index, part] of rest.entries()) {
    const end = index === rest.length - 1 ? line.length - part.length : line.indexOf(part, from + 1);
    if (end <= from) return [];
    values.push(line.slice(from, end));
    from = end + part.length;
  }
  return values;
}
