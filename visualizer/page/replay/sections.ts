// A prompt, cut into its sections and compared with the one before.
import type { Message, Sections } from '../../../machines/prompt.js';
import type { SentPrompt } from './request.js';

export type SectionName = keyof Sections | 'earlier';

const SECTION_NAMES: readonly SectionName[] = ['system', 'tools', 'earlier', 'input', 'history', 'tail'];

export type Part = { readonly role: string; readonly text: string };

export type Section = {
  readonly name: SectionName;
  readonly chars: number;
  readonly parts: readonly Part[];
  /** Unless this is the first prompt. `same` counts the parts at the start that haven't changed. */
  readonly before?: { readonly chars: number; readonly parts: readonly Part[]; readonly same: number };
  readonly changed: boolean;
};

export type Line = { readonly text: string; readonly mark?: 'added' | 'removed' };

export function sectionsOf(prompt: SentPrompt, earlier?: SentPrompt): Section[] {
  const [now, then] = [partsOf(prompt), earlier && partsOf(earlier)];
  return SECTION_NAMES.map((name) => {
    const sizeIn = ({ sections }: SentPrompt, parts: readonly Part[]): number =>
      name === 'earlier' ? parts.reduce((chars, { text }) => chars + text.length, 0) : sections[name];
    const section = { name, chars: sizeIn(prompt, now[name]), parts: now[name], changed: false };
    if (!earlier || !then) return section;
    const differs = now[name].findIndex(({ text }, index) => text !== then[name][index]?.text);
    const same = differs < 0 ? now[name].length : differs;
    const before = { chars: sizeIn(earlier, then[name]), parts: then[name], same };
    return { ...section, before, changed: differs >= 0 || then[name].length !== same };
  }).filter(({ parts, changed }) => parts.length > 0 || changed);
}

/** The lines of `after`, with those that `before` lacks marked, and those that it alone has put in where they were. */
export function markLines(before: string, after: string): Line[] {
  const [old, lines] = [before, after].map((text) => (text ? text.split('\n') : [])) as [string[], string[]];
  const [had, has] = [new Set(old), new Set(lines)];
  const marked: Line[] = [];
  let next = 0;
  const passRemoved = (): void => {
    for (; next < old.length && !has.has(old[next] as string); next++)
      marked.push({ text: old[next] as string, mark: 'removed' });
  };
  for (const text of lines) {
    passRemoved();
    if (had.has(text)) next++;
    marked.push(had.has(text) ? { text } : { text, mark: 'added' });
  }
  for (const text of old.slice(next)) if (!has.has(text)) marked.push({ text, mark: 'removed' });
  return marked;
}

function partsOf({ messages, sections, tools, schema, earlierCount }: SentPrompt): Record<SectionName, Part[]> {
  const parts = messages.map(partOf);
  const tail: Part[] = [];
  // The tail ends the last message, after a blank line if that message has more in it.
  const last = sections.tail > 0 ? parts.pop() : undefined;
  if (last) {
    const head = last.text.slice(0, -sections.tail).replace(/\n\n$/, '');
    if (head) parts.push({ role: last.role, text: head });
    tail.push({ role: last.role, text: last.text.slice(-sections.tail) });
  }
  const offer = tools ?? schema;
  return {
    system: parts.slice(0, 1),
    tools: offer ? [{ role: tools ? 'tools' : 'schema', text: JSON.stringify(offer, null, 2) }] : [],
    earlier: parts.splice(1, earlierCount),
    input: parts.slice(1, 2),
    history: parts.slice(2),
    tail,
  };
}

export function partOf(message: Message): Part {
  const calls = message.role === 'assistant' ? (message.calls ?? []) : [];
  const texts = [message.content, ...calls.map((call) => `${call.name}(${call.arguments})`)];
  return { role: message.role, text: calls.length > 0 ? texts.filter(Boolean).join('\n') : message.content };
}
