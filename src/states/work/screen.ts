// Keeps secrets from a run's models. What a user says passes `redact`, and whatever that removes is masked wherever it
// appears again.
import type { LoopContext, MaskedSpan, RunStart } from '../../../machines/loop/context.js';
import type { ThreadEntry } from '../../../machines/thread.js';
import type { LoopSpec } from '../../define/loop.js';
import { createMask, findTaken, type Mask, maskFields } from '../../define/secrets/taken.js';
import { findMaskedSpans } from '../../store/thread/masked-spans.js';
import { listTakenSecrets } from '../../store/thread/taken-from-run.js';
import type { ThreadSecrets } from '../../store/thread/thread-secrets.js';
import { buildModelView, type RunThreadView } from '../../store/thread/view.js';

type Sources = {
  readonly thread?: { readonly secrets: ThreadSecrets };
  readonly conversation?: { readonly view: RunThreadView };
};

/** The conversation as one loop may see it, and the secrets that its `redact` found there. */
type Screened = { readonly view: RunThreadView; readonly secrets: readonly string[] };

const screenedViews = new WeakMap<RunThreadView, Map<string, Screened>>();
const masks = new WeakMap<object, { readonly count: number; readonly mask: Mask | undefined }>();

/**
 * Masks text on its way from a stage to a model. It reads the thread's secrets only when it is used, since `start` has
 * yet to load them when it is made.
 */
export class Screen {
  readonly #start: RunStart;
  readonly #lineage: readonly LoopSpec[];
  readonly #sources: Sources;

  constructor(start: RunStart, lineage: readonly LoopSpec[], sources: Sources) {
    this.#start = start;
    this.#lineage = lineage;
    this.#sources = sources;
  }

  /** Masks a user's text, with the `redact` of each loop from the root down and then the known secrets. */
  readonly redact: Mask = (text) => this.mask(applyRedacts(this.#lineage, text));

  /** Masks any other text, with only the secrets that have been removed before. */
  readonly mask: Mask = (text) => this.knownMask?.(text) ?? text;

  /** The function that masks the known secrets, or undefined while there are none. */
  get knownMask(): Mask | undefined {
    const lists = [
      listTakenSecrets(this.#start),
      this.#sources.thread?.secrets.values ?? [],
      this.#screened?.secrets ?? [],
    ];
    const count = lists.reduce((sum, list) => sum + list.length, 0);
    if (count === 0) return undefined;
    // The lists only grow, so their length tells whether the run's mask is up to date.
    const known = masks.get(this.#start.run);
    if (known?.count === count) return known.mask;
    const mask = createMask(lists.flat());
    masks.set(this.#start.run, { count, mask });
    return mask;
  }

  /**
   * The earlier conversation, masked. Another loop may have stored its messages, so they pass this loop's `redact` too.
   */
  get conversation(): RunThreadView | undefined {
    return this.#screened?.view;
  }

  /** What this loop's `redact` has taken from those messages. */
  get takenFromConversation(): readonly string[] {
    return this.#screened?.secrets ?? [];
  }

  /** Where the earlier conversation has been masked. */
  get maskedSpans(): MaskedSpan[] {
    const stored = this.#sources.conversation?.view;
    return stored ? findMaskedSpans(listEntries(stored), listEntries(this.conversation as RunThreadView)) : [];
  }

  get #screened(): Screened | undefined {
    const { conversation, thread } = this.#sources;
    if (!conversation) return undefined;
    const { view } = conversation;
    const key = this.#lineage.map(({ name }) => name).join();
    const known = screenedViews.get(view) ?? new Map<string, Screened>();
    const screened = known.get(key) ?? screenView(view, this.#lineage, thread?.secrets.values ?? []);
    screenedViews.set(view, known.set(key, screened));
    return screened;
  }
}

/**
 * Applies the `redact` of each of these loops, the root's first. A child needs its ancestors' too, since a handler may
 * pass it the input whole.
 */
export function applyRedacts(lineage: readonly LoopSpec[], text: string): string {
  return lineage.reduce((rest, { redact }) => redact(rest), text);
}

function listEntries({ entries, summary }: RunThreadView): readonly ThreadEntry[] {
  return summary ? [...entries, summary] : entries;
}

function screenView(view: RunThreadView, lineage: readonly LoopSpec[], kept: readonly string[]): Screened {
  const { mask, secrets } = screenEntries(listEntries(view), lineage, kept);
  if (!mask) return { view, secrets };
  const words = buildModelView(maskFields(view.summary, mask), maskFields(view.entries, mask), view.isWithdrawn);
  return { view: { ...view, ...words }, secrets };
}

/**
 * Returns the mask for a thread's entries, if they need one, and the secrets that these loops' `redact` finds besides
 * those in `kept`.
 */
export function screenEntries(
  entries: readonly ThreadEntry[],
  lineage: readonly LoopSpec[],
  kept: readonly string[],
): { mask?: Mask; secrets: string[] } {
  if (kept.length === 0 && !lineage.some(({ config }) => config.redact)) return { secrets: [] };
  const changed = new Map<string, string>();
  for (const entry of entries) {
    const text = entry.kind === 'turn' ? entry.query : 'text' in entry ? entry.text : undefined;
    const redacted = text && applyRedacts(lineage, text);
    if (text && redacted !== text) changed.set(text, redacted as string);
  }
  const secrets = [...changed]
    .flatMap(([text, redacted]) => findTaken(text, redacted))
    .filter((one) => !kept.includes(one));
  if (kept.length + changed.size === 0) return { secrets };
  const echoes = createMask([...kept, ...secrets]) ?? String;
  return { mask: (text) => echoes(changed.get(text) ?? text), secrets };
}

/**
 * Returns the context with its steers masked for this run. A steer has passed only the root's `redact` when it came in.
 */
export function withRedactedSteers(context: LoopContext, lineage: readonly LoopSpec[], screen: Screen): LoopContext {
  const { steering, history } = context;
  if (steering.count === 0) return context;
  const below = lineage.slice(1).filter(({ config }) => config.redact);
  if (below.length === 0 && !screen.knownMask) return context;
  const redact: Mask = (text) => screen.mask(applyRedacts(below, text));
  return {
    ...context,
    steering: { ...steering, pending: steering.pending.map(redact) },
    history: history.map((turn) => {
      if (!turn.notes.some(({ kind }) => kind === 'steer')) return turn;
      const notes = turn.notes.map((note) => (note.kind === 'steer' ? { ...note, text: redact(note.text) } : note));
      return { ...turn, notes };
    }),
  };
}
