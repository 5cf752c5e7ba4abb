import { unlessAborted } from '../define/abort.js';
import type { Model, ModelDelta, ModelEnd, ModelRequest, Protocol } from '../define/model.js';
import { Script, type ScriptOptions, type Transcript, type Turns } from './script.js';
import { renderForge, renderTurn, type ScriptedReply, splitIntoChunks, type Turn } from './turn.js';

/** Options for `scriptedModel`. */
export interface ScriptedModelOptions extends ScriptOptions, Pick<Model, 'accepts' | 'price'> {
  /** The model's name in events, and for a run's `model` option. Defaults to `scripted`. */
  readonly name?: string;
  /** The protocol in which the replies are written. The same script works under all three. Defaults to `text`. */
  readonly protocol?: Protocol;
  /**
   * The size of the context window, in tokens. Lower it to test how a long history is shortened. Defaults to 128,000.
   */
  readonly contextTokens?: number;
  /** How many characters each streamed delta has. Defaults to 16. */
  readonly chunkSize?: number;
}

/** A model that plays a script, and records what it was asked. */
export interface ScriptedModel extends Model, Transcript {
  /** Every request that the model has received, in order, forge calls included. */
  readonly requests: readonly ModelRequest[];
}

/**
 * Creates a model for tests, which gives the listed replies in order. A call that the script has no reply for fails,
 * and `assertDone` reports it.
 *
 * @example
 * ```ts
 * import { type AnyLoop, createRuntime } from 'loopchart';
 * import { scriptedModel } from 'loopchart/testing';
 *
 * declare const clock: AnyLoop; // It has an action named "now".
 *
 * const model = scriptedModel([{ action: 'now' }, { answer: 'It is noon.' }]);
 * const { answer } = await createRuntime({ model }).run(clock, 'What time is it?').result;
 * console.log(answer); // It is noon.
 * model.assertDone();
 * ```
 */
export function scriptedModel(turns: Turns = [], options: ScriptedModelOptions = {}): ScriptedModel {
  const { name = 'scripted', protocol = 'text', contextTokens, accepts, price, chunkSize = 16 } = options;
  const script = new Script<Turn>(turns, options);
  return {
    name,
    protocol,
    contextTokens,
    accepts,
    price,
    requests: script.requests,
    get prompts(): readonly string[] {
      return script.prompts;
    },
    forgePrompts: (forge) => script.forgePrompts(forge),
    assertDone: () => script.assertDone(),
    async generate(request, onDelta): Promise<ModelEnd> {
      const { signal } = request;
      signal.throwIfAborted();
      const pending = script.answer(request, {
        turn: (turn) => renderTurn(turn, protocol, request),
        forge: (forge, fields) => renderForge(forge, fields, protocol, request),
      });
      const reply = await unlessAborted(() => pending, signal);
      for (const delta of splitIntoDeltas(reply, chunkSize)) {
        signal.throwIfAborted();
        onDelta(delta);
      }
      signal.throwIfAborted();
      return { finish: reply.finish };
    },
  };
}

function* splitIntoDeltas({ text, calls }: ScriptedReply, chunkSize: number): Iterable<ModelDelta> {
  for (const chunk of splitIntoChunks(text, chunkSize)) yield { type: 'text', text: chunk };
  for (const [index, call] of calls.entries()) {
    yield { type: 'call', name: call.name };
    for (const chunk of splitIntoChunks(call.arguments, chunkSize))
      yield { type: 'arguments', call: index, text: chunk };
  }
}
