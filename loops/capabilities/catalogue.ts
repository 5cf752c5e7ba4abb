import {
  type Action,
  type AnyLoop,
  createTextIndex,
  DefinitionError,
  isLoop,
  localize,
  type TextIndex,
} from 'loopchart';
import type { Skill } from 'loopchart/node';

export type { Skill };

/** The tools, loops and skills that a loop can search, and load when it needs them. */
export interface Capabilities<Tool = Action> {
  /**
   * Actions of any kind, such as an MCP server's tools. A name must be unique among the tools, the loops and the loop's
   * own actions.
   */
  readonly tools?: readonly Tool[];
  /** Loops that the model can hand a task to. Each is loaded as an action, and hidden loops are left out. */
  readonly loops?: readonly AnyLoop[];
  /**
   * Skills, such as `loadSkills` returns. A skill with the same name as a tool or a loop is listed as `name-skill`.
   * `vars.activeSkills` names those that are loaded. If two skills conflict, a model call decides which suits the task
   * best, and only that one is kept.
   */
  readonly skills?: readonly Skill[];
}

export type AnyTool = Action<never, never, never, never>;

export type Capability = {
  readonly name: string;
  /** One bounded line, for lists. */
  readonly summary: string;
  /** What the full-text search reads. */
  readonly text: string;
} & (
  | { readonly kind: 'tool'; readonly tool: AnyTool }
  | { readonly kind: 'loop'; readonly loop: AnyLoop }
  | { readonly kind: 'skill'; readonly skill: Skill }
);

type Kind = Capability['kind'];

// A loop's usage and a skill's description are all there is to choose by, so they get more room: a skill all that its format allows.
const SUMMARY_CHARS = { tool: 200, loop: 800, skill: 1_024 };

/** Tools, loops and skills under one set of names. */
export class Catalogue {
  readonly all: readonly Capability[];
  readonly #byName = new Map<string, Capability>();
  #index: TextIndex | undefined;

  constructor({ tools = [], loops = [], skills = [], ...stray }: Capabilities<AnyTool>) {
    const [unknown] = Object.keys(stray);
    if (unknown)
      throw new DefinitionError(`There is no capability of the kind "${unknown}". Use tools, loops or skills.`);
    for (const loop of loops) {
      if (!isLoop(loop)) throw new DefinitionError('"loops" lists something that is not a loop. Use defineLoop.');
      if (!loop.hidden) this.#add(loopEntry(loop));
    }
    for (const tool of tools) this.#add(toolEntry(tool));
    // Skills come from other people's folders, and `code_review` is a fair name for both a loop and a skill.
    const taken = new Set(this.#byName.keys());
    for (const skill of skills)
      this.#add(skillEntry(skill, taken.has(skill.name) ? `${skill.name}-skill` : skill.name));
    this.all = [...this.#byName.values()];
  }

  ofKind<K extends Kind>(kind: K, names?: readonly string[]): Extract<Capability, { kind: K }>[] {
    const entries = names ? this.named(names) : this.all;
    return entries.filter((entry): entry is Extract<Capability, { kind: K }> => entry.kind === kind);
  }

  /** Each once, and without the names that it doesn't have. */
  named(names: readonly string[]): Capability[] {
    return [...new Set(names)].flatMap((name) => this.#byName.get(name) ?? []);
  }

  /** Full-text matches, the best first. */
  search(query: string): Capability[] {
    if (!this.#index) {
      this.#index = createTextIndex();
      for (const { name, text } of this.all) this.#index.set(name, text, name);
    }
    return this.named(this.#index.search(query, this.all.length).map(({ id }) => id));
  }

  /** The matches, and then the rest. */
  ranked(query: string): Capability[] {
    return [...new Set([...this.search(query), ...this.all])];
  }

  #add(entry: Capability): void {
    if (this.#byName.has(entry.name))
      throw new DefinitionError(`Two capabilities are named "${entry.name}". Rename or remove one.`);
    this.#byName.set(entry.name, entry);
  }
}

export function namesOf(entries: readonly Capability[]): string[] {
  return entries.map(({ name }) => name);
}

function loopEntry(loop: AnyLoop): Capability {
  const everyLanguage = [loop.title, loop.description].flatMap((text = '') =>
    typeof text === 'string' ? text : Object.values(text),
  );
  const summary = summarize('loop', `${localize(loop.description)} ${loop.usage ?? ''}`);
  return { kind: 'loop', name: loop.name, summary, text: [...everyLanguage, loop.usage].join(' '), loop };
}

function toolEntry(tool: AnyTool): Capability {
  if (typeof tool?.with !== 'function' || isLoop(tool))
    throw new DefinitionError('"tools" lists something that is not an action. Use defineTool or defineAction.');
  const text = [tool.description, ...Object.keys(tool.schema.properties ?? {})].join(' ');
  return { kind: 'tool', name: tool.name, summary: summarize('tool', tool.description), text, tool };
}

function skillEntry(skill: Skill, name: string): Capability {
  if (![skill.name, skill.description, skill.instructions].every((field) => typeof field === 'string'))
    throw new DefinitionError('A skill needs "name", "description" and "instructions", each a string.');
  return { kind: 'skill', name, summary: summarize('skill', skill.description), text: skill.description, skill };
}

function summarize(kind: Kind, description: string): string {
  const line = description.replace(/\s+/g, ' ').trim();
  if (line.length <= SUMMARY_CHARS[kind]) return line;
  return `${line.slice(0, SUMMARY_CHARS[kind]).replace(/[\ud800-\udbff]$/, '')}…`;
}
