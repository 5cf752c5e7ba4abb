// Sections are named by their headings, which, unlike numbers, hold when another is added or deleted.
import * as v from 'valibot';

export type Section = { heading: string; body: string };

export const MAX_SECTIONS = 60;
const MAX_BODY_LENGTH = 30_000;

export const headingParam = v.pipe(v.string(), v.maxLength(120), v.transform(plainHeading), v.nonEmpty());

export function findSection(sections: readonly Section[], heading: string): number {
  return sections.findIndex((section) => isSameHeading(section.heading, heading));
}

/** Throws a message for the model if there is none. */
export function sectionNamed(sections: readonly Section[], heading: string): Section & { index: number } {
  const index = findSection(sections, heading);
  const section = sections[index];
  if (section) return { ...section, index };
  const headings = sections.map((each) => `"${each.heading}"`).join(', ');
  throw new Error(`There is no section "${heading}". The sections: ${headings || 'none yet'}.`);
}

/** Drops the heading if the text repeats it. Throws a message for the model if it won't do. */
export function sectionOf(heading: string, text: string): Section {
  const [first = '', ...rest] = text.trim().split(/\r?\n/);
  const body = (first.startsWith('#') && isSameHeading(first, heading) ? rest : [first, ...rest]).join('\n').trim();
  if (!body) throw new Error('The section would be empty. Write its text, or use delete_section.');
  if (body.length > MAX_BODY_LENGTH) throw new Error(`A section holds up to ${MAX_BODY_LENGTH} characters. Split it.`);
  return { heading, body };
}

export function plainHeading(text: string): string {
  return text
    .replace(/\s+/g, ' ')
    .replace(/^ ?#+ /, '')
    .trim();
}

function isSameHeading(one: string, other: string): boolean {
  return plainHeading(one).toLowerCase() === plainHeading(other).toLowerCase();
}

export function emptyReportProblem(sections: readonly Section[]): string | undefined {
  return sections.length > 0 ? undefined : 'The report has no sections yet. Add them with write_section.';
}
