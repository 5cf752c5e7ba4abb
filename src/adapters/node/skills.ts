import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { basename, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import type { Document } from 'yaml';
import { toFailure } from '../../define/json/failure.js';

/**
 * Instructions for one kind of task, which the model loads when it meets such a task. The model follows a loaded skill
 * as it follows your instruction, so use only skills that you trust.
 */
export interface Skill {
  /** The name by which the model finds and loads the skill. */
  readonly name: string;
  /**
   * Says when to use the skill. Until the skill is loaded, the model sees only its name and up to 1,024 characters of
   * this.
   */
  readonly description: string;
  /**
   * The text that the model follows. Once the skill is loaded, it is at the end of each prompt, where a summary can't
   * lose it.
   */
  readonly instructions: string;
  /**
   * The paths of the skill's other files, as `readResource` takes them. The model can read these files, but never runs
   * them.
   */
  readonly resources?: readonly string[];
  /** Returns the text of one of the skill's other files. */
  readResource?(path: string): Promise<string>;
}

/** Options for `loadSkills`. */
export interface SkillOptions {
  /** Is called for each skill that is left out, with the reason. Defaults to `console.warn`. */
  readonly onWarning?: (message: string) => void;
}

const SKILL_FILE = /^skill\.md$/i;
const FRONT_MATTER = /^\s*---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/;
/** Matches a top-level YAML value that is neither quoted nor a block, with its continuation lines. */
const PLAIN_VALUE = /^([\w-]+:)[ \t]+([^\s"'|>].*(?:\n[ \t]+.*)*)/gm;
const MAX_SKILL_BYTES = 256 * 1024;
const MAX_RESOURCE_BYTES = 4 * 1024 * 1024;
const MAX_SKILL_DEPTH = 4;
const MAX_RESOURCE_DEPTH = 8;
const MAX_LISTED_RESOURCES = 1_000;

/**
 * Loads the skills in `dir` and up to four levels below it, following links. A skill is a folder with a `SKILL.md` of
 * up to 256 KB. Its front matter needs a `description`, and its `name` defaults to the folder's.
 *
 * A skill's other files must be text of up to 4 MB, inside its folder, and neither hidden nor in `node_modules`. A
 * broken skill is left out with a warning. Rejects if no skill is usable.
 *
 * @example
 * ```ts
 * import { defineLoop } from 'loopchart';
 * import { withCapabilities } from 'loopchart/loops';
 * import { loadSkills } from 'loopchart/node';
 *
 * const base = defineLoop({ name: 'assistant', instruction: 'Help with this project.' });
 * export const assistant = withCapabilities(base, { skills: await loadSkills('./skills') });
 * ```
 */
export async function loadSkills(dir: string, { onWarning = console.warn }: SkillOptions = {}): Promise<Skill[]> {
  const files = new Map<string, string>();
  try {
    await findSkillFiles(resolve(dir), MAX_SKILL_DEPTH, files);
  } catch (cause) {
    throw new Error(`The skills in ${dir} can't be read: ${toFailure(cause).message}`, { cause });
  }
  if (files.size === 0) throw new Error(`${dir} has no skills. A skill is a folder with a SKILL.md.`);

  const skills: Skill[] = [];
  const owners = new Map<string, string>();
  const problems: string[] = [];
  for (const [folder, file] of files) {
    const path = join(folder, file);
    try {
      const skill = await readSkill(folder, file);
      const owner = owners.get(skill.name);
      if (owner) throw new Error(`${owner} is also named "${skill.name}", and is used instead.`);
      owners.set(skill.name, path);
      skills.push(skill);
    } catch (cause) {
      problems.push(`${path} is not a usable skill: ${toFailure(cause).message}`);
    }
  }
  if (skills.length === 0) throw new Error(problems.join('\n'));
  for (const problem of problems) onWarning(problem);
  return skills;
}

/** Skills are often installed as links, so links to folders are followed, and `found` is keyed by the real folder. */
async function findSkillFiles(folder: string, depth: number, found: Map<string, string>): Promise<void> {
  const names = await listVisibleNames(folder);
  const file = names.find((name) => SKILL_FILE.test(name));
  if (file) found.set(await realpath(folder), file);
  if (file || depth === 0) return;
  for (const name of names) {
    const entry = await stat(join(folder, name)).catch(() => undefined);
    if (entry?.isDirectory()) await findSkillFiles(join(folder, name), depth - 1, found);
  }
}

async function readSkill(folder: string, file: string): Promise<Skill> {
  const text = await readInside(folder, file, MAX_SKILL_BYTES);
  const [head, yaml = ''] = FRONT_MATTER.exec(text) ?? [];
  if (!head) throw new Error('it must start with front matter between two --- lines.');
  // Text pasted from a web page has no-break spaces, which YAML doesn't take for spaces.
  const { name = basename(folder), description } = await parseFrontMatter(yaml.replaceAll('\u00a0', ' '));
  if (typeof name !== 'string' || !/^.{1,100}$/.test(name.trim()))
    throw new Error('its "name" must be one line of up to 100 characters.');
  if (typeof description !== 'string' || !description.trim())
    throw new Error('its front matter needs a "description" that says when to use it.');

  const resources: string[] = [];
  await listFiles(folder, '', resources);
  return {
    name: name.trim(),
    description: description.trim(),
    instructions: text.slice(head.length).trim(),
    resources: resources.filter((path) => path !== file),
    readResource: (path) => readInside(folder, path, MAX_RESOURCE_BYTES),
  };
}

async function parseFrontMatter(yaml: string): Promise<Record<string, unknown>> {
  // Loaded on first use: it is 72 files, and most programs have no skills.
  const { parseDocument } = await import('yaml');
  // The failsafe schema keeps `name: 2024` a string. The line break makes errors count lines as the file does.
  const read = (text: string): Document => parseDocument(`\n${text}`, { schema: 'failsafe', logLevel: 'error' });
  const written = read(yaml);
  if (!written.errors[0]) return Object(written.toJS());
  // Other clients accept `description: Use when: …`, which isn't valid YAML. So such values are quoted, and read again.
  const mended = read(
    yaml.replace(PLAIN_VALUE, (line, key, value) =>
      /:(\s|$)/.test(value) ? `${key} ${JSON.stringify(value.replace(/\s+/g, ' '))}` : line,
    ),
  );
  if (mended.errors[0]) throw new Error(`its front matter is not YAML. ${written.errors[0].message}`);
  return Object(mended.toJS());
}

async function listFiles(folder: string, prefix: string, found: string[]): Promise<void> {
  for (const name of await listVisibleNames(join(folder, prefix))) {
    if (found.length >= MAX_LISTED_RESOURCES) return;
    const path = prefix + name;
    const real = await locate(folder, path);
    const entry = real === undefined ? undefined : await stat(real);
    if (entry?.isFile()) found.push(path);
    // A link to a folder leads to files that are listed anyway, or in a circle.
    const isRealFolder = entry?.isDirectory() && real === join(folder, path);
    if (isRealFolder && path.split('/').length <= MAX_RESOURCE_DEPTH) await listFiles(folder, `${path}/`, found);
  }
}

const isVisible = (name: string): boolean => !name.startsWith('.') && name !== 'node_modules' && name !== '__MACOSX';

async function listVisibleNames(folder: string): Promise<string[]> {
  return (await readdir(folder)).filter(isVisible).sort();
}

/** Returns the real path, or undefined if it is missing, outside the folder, or hidden like `.env`. */
async function locate(folder: string, path: string): Promise<string | undefined> {
  const real = await realpath(resolve(folder, path)).catch(() => undefined);
  if (real === undefined) return undefined;
  const inner = relative(folder, real);
  // This also refuses `..`, which starts with a dot.
  return !isAbsolute(inner) && inner.split(sep).every(isVisible) ? real : undefined;
}

async function readInside(folder: string, path: string, maxBytes: number): Promise<string> {
  const real = await locate(folder, path);
  const entry = real === undefined ? undefined : await stat(real);
  // A missing file and one outside the folder get the same message, so that it reveals nothing about the rest of the
  // disk.
  if (real === undefined || !entry?.isFile()) throw new Error(`"${path}" is not a file inside the skill's folder.`);
  if (entry.size > maxBytes) throw new Error(`"${path}" is larger than the limit of ${maxBytes / 1024} KB.`);
  const bytes = await readFile(real);
  const text = new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8').decode(bytes);
  if (text.includes('\0')) throw new Error(`"${path}" is not text (UTF-8, or UTF-16 with a BOM).`);
  return text.replace(/\r\n?/g, '\n');
}
