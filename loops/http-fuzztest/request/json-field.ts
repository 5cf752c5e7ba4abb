// Edits one field of a JSON text in place. Parsing and writing it again would round long numbers in the others.

interface Member {
  readonly key: string;
  /** Where its key starts, or in an array its value. */
  readonly from: number;
  readonly start: number;
  readonly end: number;
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s"[\]{},:]+/g;

/** Sets the field at a path like `user.tags.0` to some JSON, or with none removes it. `text` must be valid JSON. */
export function withJsonField(text: string, path: string, json: string | undefined): string {
  const members = membersOf(text);
  const index = members.findIndex(({ key }) => key === path);
  const member = members[index];
  if (member) {
    if (json !== undefined) return text.slice(0, member.start) + json + text.slice(member.end);
    const next = members[index + 1];
    const from = next ? member.from : (members[index - 1]?.end ?? member.from);
    return text.slice(0, from) + text.slice(next?.from ?? member.end);
  }

  const steps = path.replace(/\[(\d+)\]/g, '.$1').replace(/^\$?\./, '');
  if (steps !== path) return withJsonField(text, steps, json);
  const parent = members.find(({ key }) => path.startsWith(`${key}.`));
  if (parent) {
    const inner = withJsonField(text.slice(parent.start, parent.end), path.slice(parent.key.length + 1), json);
    return text.slice(0, parent.start) + inner + text.slice(parent.end);
  }
  if (json === undefined || path.includes('.') || !text.trimStart().startsWith('{')) {
    throw new Error('The JSON body has no such field. Name one by its path, like user.name or items.0.id.');
  }
  const at = members.at(-1)?.end ?? text.indexOf('{') + 1;
  return `${text.slice(0, at)}${members.length > 0 ? ',' : ''}${JSON.stringify(path)}:${json}${text.slice(at)}`;
}

function membersOf(text: string): Member[] {
  const isObject = text.trimStart().startsWith('{');
  const members: Member[] = [];
  let name: { key: string; from: number } | undefined;
  let start = 0;
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (depth === 1 && isObject && !name && token !== '}') {
      name = { key: JSON.parse(token), from: index };
      continue;
    }
    const opens = token === '{' || token === '[';
    if (depth === 1) start = index;
    depth += opens ? 1 : token === '}' || token === ']' ? -1 : 0;
    if (depth !== 1 || opens) continue;
    members.push({ key: `${members.length}`, from: start, ...name, start, end: index + token.length });
    name = undefined;
  }
  return members;
}
