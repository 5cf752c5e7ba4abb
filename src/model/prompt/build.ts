// Builds a turn's prompt with the stable parts first: the system message, the input, the history, and last what changes
// each turn. That lets a provider cache the start. A test checks that at least 90% of the text of a run's later prompts
// repeats the start of the prompt before.
import { listStandingFaults } from '../../../machines/attempts.js';
import type { Turn } from '../../../machines/history.js';
import type { LoopContext, Opening } from '../../../machines/loop/context.js';
import type { Message, Prompt, TailFacts } from '../../../machines/prompt.js';
import * as templates from '../../../prompts/engine.generated.js';
import type { ActionSpec } from '../../define/action.js';
import type { LoopSpec } from '../../define/loop.js';
import type { Model } from '../../define/model.js';
import { render } from '../../define/template/template.js';
import { hashText } from '../hash.js';
import { chooseProtocol, hadNoJson } from '../reply/lost-format.js';
import { buildChoiceSchema, buildTools, describeActions, nothingOffered, type Offer } from './actions.js';
import type { Earlier } from './earlier/within-room.js';
import { writeMemorySection, writeOpening, writeTurn } from './history.js';
import { listKnownActions, listOfferedActions, offersLists } from './offered.js';
import { appendMessage, listTails, writePreamble } from './preamble.js';
import { findWording, type PromptTarget } from './target.js';
import { defuse, joinParagraphs } from './text.js';
import { estimateTokens, measureMessages, type Size } from './tokens.js';

const SHOWN_PROBLEMS = 2;
const REACTIVE_ENDED = 'The state that you were last shown no longer applies.';

/** What the loop and its guards have to say this turn. */
type Latest = { readonly reactive: string; readonly reminders: readonly string[] };

type Part = Size & { readonly messages: readonly Message[] };

/** Keeps the last value made for each source, so that a step renders only what is new. */
function createCache<Source extends object, Value>(): (source: Source, variant: string, make: () => Value) => Value {
  const made = new WeakMap<Source, { variant: string; value: Value }>();
  return (source, variant, make) => {
    let entry = made.get(source);
    if (entry?.variant !== variant) {
      entry = { variant, value: make() };
      made.set(source, entry);
    }
    return entry.value;
  };
}

/**
 * Caches the system message by the loop's actions, which are the same object in every copy of a loop that a stage
 * makes.
 */
const systems = createCache<readonly ActionSpec[], Part>();
const openings = createCache<Opening, { turn: Turn | undefined; part?: Part }>();
const turns = createCache<Turn, Part>();
const offers = createCache<readonly ActionSpec[], Offer>();

function toPart(messages: readonly Message[]): Part {
  return { messages: messages.map(withoutBytes), ...measureMessages(messages) };
}

/** Removes the bytes of a message's files, since the history that is stored beside the prompt has them already. */
function withoutBytes(message: Message): Message {
  return message.files ? { ...message, files: message.files.map(({ base64: _, ...file }) => file) } : message;
}

export function buildPromptTarget(loop: LoopSpec, { run, window, attempts }: LoopContext, model: Model): PromptTarget {
  const protocol = chooseProtocol(model, attempts, window.copiesMarkers);
  return { loop, wording: findWording(loop), model: model.name, protocol, nonce: run.nonce };
}

/** Returns the messages and the size of each turn of the history, without the opening. */
export function buildHistoryParts({ history }: Pick<LoopContext, 'history'>, target: PromptTarget): Part[] {
  const variant = `${target.protocol} ${target.model}`;
  return history.slice(1).map((turn) => turns(turn, variant, () => toPart(writeTurn(turn, target))));
}

export function buildPrompt(
  context: LoopContext & { opening: Opening },
  target: PromptTarget,
  latest: Latest,
  earlier?: Earlier,
): Prompt {
  const { protocol, model } = target;
  const system = buildSystemPart(context.opening, target);
  const opening = buildOpeningPart(context, target, earlier);
  const { rejected } = context.thisTurn;
  const history = buildHistoryParts(context, target);
  if (rejected) history.push(toPart(writePreamble({ rejected }, target)));
  const offer = buildOffer(context, target);
  const { text: tail, ...tailFacts } = buildTail(context, target, latest, earlier);

  const messages = [...system.messages, ...opening.messages];
  let chars = 0;
  let tokens = system.tokens + offer.size.tokens + opening.tokens + estimateTokens(tail) + (earlier?.tokens ?? 0);
  for (const part of history) {
    for (const message of part.messages) appendMessage(messages, message);
    chars += part.chars;
    tokens += part.tokens;
  }
  if (tail) appendMessage(messages, { role: 'user', content: tail, aside: true });

  const sections = {
    system: system.chars,
    tools: offer.size.chars,
    input: opening.chars,
    history: chars,
    tail: tail.length,
  };
  const { size: _size, ...format } = offer;
  const count = earlier?.messages.length;
  return {
    model,
    protocol,
    messages,
    ...format,
    sections,
    ...(Object.keys(tailFacts).length > 0 && { tail: tailFacts }),
    ...(count && { earlier: { messages: count, room: earlier.room, wording: target.wording } }),
    tokens,
  };
}

/** Runs of one loop share the message when their instructions are the same. */
function buildSystemPart({ instruction, examples }: Opening, { loop, protocol }: PromptTarget): Part {
  return systems(loop.standing, `${protocol}\0${instruction}\0${examples}`, () => {
    const actions = describeActions(loop.standing, protocol);
    const content = render(templates.system, {
      instruction: defuse(instruction),
      examples: defuse(examples),
      protocol,
      actions,
      lists: offersLists(loop),
      hasOutput: loop.config.output !== undefined,
      // A loop that replaces the action says itself how it ends.
      ownEnding: loop.config.actions?.some(({ name }) => name === 'directly_answer') ?? false,
    });
    return toPart([{ role: 'system', content }]);
  });
}

function buildOpeningPart(context: LoopContext & { opening: Opening }, target: PromptTarget, earlier?: Earlier): Part {
  const {
    run,
    opening,
    background,
    history: [turn],
  } = context;
  const isFirst = !earlier?.hasOpening;
  const entry = openings(opening, `${target.protocol} ${isFirst}`, () => ({ turn }));
  if (!entry.part || entry.turn !== turn) {
    const memories = earlier ? [] : background.memories;
    const parts = { query: opening.query ?? run.input, notes: turn?.notes ?? [], isFirst, memories };
    Object.assign(entry, { turn, part: toPart([writeOpening(parts, target)]) });
  }
  return entry.part as Part;
}

/**
 * Returns the tools or the schema for a request. `only` and `without` narrow the schema, but not the tools, which are
 * part of the cached prefix.
 */
function buildOffer(context: LoopContext, { loop, protocol }: PromptTarget): Offer {
  if (protocol === 'text') return nothingOffered;
  const actions = protocol === 'tools' ? listKnownActions(loop, context) : listOfferedActions(loop, context);
  return offers(actions, protocol, () =>
    protocol === 'tools' ? buildTools(actions) : buildChoiceSchema(actions, offersLists(loop)),
  );
}

/**
 * Builds the text for this turn alone. It leaves out what an earlier tail has said, if that is still in the prompt and
 * still holds.
 */
function buildTail(
  context: LoopContext,
  { loop, nonce }: PromptTarget,
  latest: Latest,
  earlier?: Earlier,
): TailFacts & { text: string } {
  const { history, thisTurn, background } = context;
  const kept = listTails([...history.map(({ preamble }) => preamble), thisTurn]);
  const shown = kept.findLast(({ reactive }) => reactive)?.reactive ?? earlier?.reactive;
  const current = latest.reactive || (shown ? REACTIVE_ENDED : '');
  const hash = current && hashText(current);
  const reactive = hash === shown ? '' : current;
  // Recalled memories differ for each message. In a conversation they go in the tail, because the next message's prompt
  // repeats the opening.
  const memories =
    earlier && !kept.some(({ memoryChars }) => memoryChars) && writeMemorySection(background.memories, nonce);
  return {
    text: joinParagraphs(memories, renderTail(loop, context, { ...latest, reactive })),
    ...(reactive && { reactive: hash }),
    ...(memories && { memoryChars: memories.length }),
  };
}

function renderTail(loop: LoopSpec, context: LoopContext, { reactive, reminders }: Latest): string {
  const { thisTurn, attempts, iteration, run, window } = context;
  // A reply that has stayed in the prompt is followed by its problem already.
  const told = thisTurn.rejected?.map(({ problem }) => problem) ?? [];
  const faults = listStandingFaults(attempts).filter(
    (fault) => fault.kind === 'bad_reply' && !told.includes(fault.message),
  );
  // A rejected reply isn't shown, so a model that is told of a problem may think that its last good call is meant, and
  // repeat that call.
  const problems = faults.filter((fault) => !hadNoJson(fault)).map((fault) => fault.message);
  // A model that has just copied the markers gets a prompt in another format, so it needs no cue as well.
  const needsCue = problems.length < faults.length && !(window.copiesMarkers && faults.length === 1);
  const scope = {
    reactive,
    advice: [...reminders, ...(thisTurn.advice ?? [])],
    only: thisTurn.only ? listOfferedActions(loop, context).map((action) => action.name) : [],
    without: thisTurn.without ?? [],
    isLastTurn: iteration === run.settings.maxIterations,
    problems: [...new Set(problems)].slice(-SHOWN_PROBLEMS),
    cue: needsCue ? render(templates.replyCue, { lists: offersLists(loop) }) : '',
  };
  const isEmpty = Object.values(scope).every((part) => (Array.isArray(part) ? part.length === 0 : !part));
  return isEmpty ? '' : defuse(render(templates.tail, scope));
}
