import { unlessAborted } from '../define/abort.js';
import type { Model, ModelDelta, ModelEnd, ModelRequest, Protocol } from '../define/model.js';
import { Script, type ScriptOptions, type Transcript, type Turns } from './script.js';
import { chunksOf, renderForge, renderTurn, type ScriptedReply, type Turn } from './turn.js';

export interface ScriptedModelOptions extends ScriptOptions, Pick<Model, 'accepts' | 'price'> {
  /** `scripted` unless set. */
  readonly name?: string;
  /** `text` unless set. A script plays the same under all three. */
  readonly protocol?: Protocol;
  /** 128,000 unless set. */
  readonly contextTokens?: number;
  /** Characters in each delta; 16 unless set. */
  readonly chunkSize?: number;
}

export interface ScriptedModel extends Model, Transcript {
  /** Every request, forge calls included. */
  readonly requests: readonly ModelRequest[];
}

/** A model that says what it is told to, and fails on a call that it didn't expect. */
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
      for (const delta of deltasOf(reply, chunkSize)) {
        signal.throwIfAborted();
        onDelta(delta);
      }
      signal.throwIfAborted();
      return { finish: reply.finish };
    },
  };
}

function* deltasOf({ text, calls }: ScriptedReply, chunkSize: number): Iterable<ModelDelta> {
  for (const chunk of chunksOf(text, chunkSize)) yield { type: 'text', text: chunk };
  for (const [index, call] of calls.entries()) {
    yield { type: 'call', name: call.name };
    for (const chunk of chunksOf(call.arguments, chunkSize)) yield { type: 'arguments', call: index, text: chunk };
  }
}
