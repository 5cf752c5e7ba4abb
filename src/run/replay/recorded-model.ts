import type { Message, ModelReply, Prompt, RawReply } from '../../../machines/prompt.js';
import type { RunEvent, RunEventOf } from '../../define/events.js';
import type { Model, ModelDelta, ModelEnd, ModelRequest, Protocol } from '../../define/model.js';
import { differOnlyInMasks } from '../../define/secrets/hidden.js';
import { ModelError } from '../../model/model-error.js';
import type { Mismatch } from './compare.js';

/** This forge call's data is sized to the model's window, which isn't recorded, so its prompt isn't compared. */
const SIZED_TO_WINDOW = 'summarize_run';

type Attempt = RunEventOf<'forge'>;

/** A model that repeats the recorded replies of one stage, and notes any forge call that differs from the recording. */
export class RecordedModel implements Model {
  readonly name: string;
  readonly protocol: Protocol;
  /** The window has no limit, since whatever was summarised or cut to fit it is taken from the recording. */
  readonly contextTokens = Number.MAX_SAFE_INTEGER;
  /** The price is zero, since what was spent is taken from the recording too. */
  readonly price = { input: 0, output: 0 };
  readonly #reply: ModelReply | null;
  readonly #events: readonly RunEvent[];
  readonly #attempts: Attempt[];
  readonly #used = new Set<Attempt>();
  #mismatch: Mismatch | undefined;

  constructor(prompt: Prompt | null, reply: ModelReply | null, events: readonly RunEvent[]) {
    this.name = prompt?.model ?? 'recorded';
    this.protocol = prompt?.protocol ?? 'text';
    this.#reply = reply;
    this.#events = events;
    this.#attempts = events.filter((event) => event.type === 'forge');
  }

  get hasForgeReplies(): boolean {
    return this.#findUnused() !== undefined;
  }

  /** The first forge call that differed, or that was recorded and not made. Read this once the stage is done. */
  get mismatch(): Mismatch | undefined {
    const unused = this.#findUnused();
    return this.#mismatch ?? (unused && { what: `the forge call "${unused.name}"`, recorded: 'made', now: 'not made' });
  }

  async generate(request: ModelRequest, onDelta: (delta: ModelDelta) => void): Promise<ModelEnd> {
    const { purpose } = request;
    const { raw, echo } =
      purpose.kind === 'forge'
        ? { raw: this.#replayForge(purpose.name, request), echo: undefined }
        : (this.#reply as ModelReply);
    if (raw.reasoning) onDelta({ type: 'reasoning', text: raw.reasoning });
    if (raw.text) onDelta({ type: 'text', text: raw.text });
    for (const [call, { id, name, arguments: text }] of (raw.calls ?? []).entries()) {
      onDelta({ type: 'call', id, name });
      onDelta({ type: 'arguments', call, text });
    }
    return { finish: raw.finish ?? 'stop', lostCall: raw.lostCall, echo };
  }

  #findUnused(): Attempt | undefined {
    return this.#attempts.find((attempt) => !attempt.problem && !this.#used.has(attempt));
  }

  /**
   * Finds the recorded reply to a forge call. Concurrent calls end in any order, so each is matched by what it asked.
   */
  #replayForge(name: string, { messages, nonce }: ModelRequest): RawReply {
    const task = extractTask(messages, nonce);
    const named = this.#attempts.filter((attempt) => attempt.name === name);
    const alike = named.filter(
      (attempt) => name === SIZED_TO_WINDOW || differOnlyInMasks(extractTask(attempt.messages, nonce), task),
    );
    const accepted = alike.find((attempt) => !attempt.problem && !this.#used.has(attempt));
    if (accepted) this.#used.add(accepted);
    const attempt = accepted ?? alike.at(-1);
    if (attempt && (accepted || attempt.problem)) {
      if (this.#wasOutage(attempt)) throw new ModelError('fatal', attempt.problem ?? '');
      return toRawReply(attempt);
    }
    const other = attempt ? undefined : (named.find((candidate) => !this.#used.has(candidate)) ?? named[0]);
    if (name !== SIZED_TO_WINDOW) {
      this.#mismatch ??= other
        ? { what: `the prompt of the forge call "${name}"`, recorded: extractTask(other.messages, nonce), now: task }
        : {
            what: `the forge call "${name}"`,
            recorded: attempt ? 'its reply was accepted' : 'not made',
            now: attempt ? 'made again, or its reply is rejected' : 'made',
          };
    }
    throw new ModelError('fatal', `The recording has no reply for the forge call "${name}".`);
  }

  #wasOutage({ problem }: Attempt): boolean {
    return this.#events.some((event) => event.type === 'model.call' && event.error && event.error.message === problem);
  }
}

/** Extracts the data and the prompt that a forge call was given, which are the same under every protocol and window. */
function extractTask(messages: readonly Message<unknown>[], nonce: string): string {
  const text = messages.at(-1)?.content ?? '';
  const data = text.indexOf(`<|DATA_${nonce}|>`);
  return text.slice(data >= 0 ? data : text.indexOf(`<|FORGE_${nonce}|>`), text.indexOf(`<|FORGE_END_${nonce}|>`));
}

/** A tool call is recorded as `name(arguments)`, after any text. */
function toRawReply({ name, reply }: Attempt): RawReply {
  const start = `\n${reply}`.indexOf(`\n${name}(`);
  if (start < 0 || !reply.endsWith(')')) return { text: reply };
  return { text: '', calls: [{ id: name, name, arguments: reply.slice(start + name.length + 1, -1) }] };
}
