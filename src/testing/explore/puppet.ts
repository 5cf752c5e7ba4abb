// A model that holds each request open until the search has chosen its reply.
import type { JsonObject } from '../../../machines/json.js';
import type { Model, ModelRequest, Protocol } from '../../define/model.js';
import { ModelError } from '../../model/model-error.js';
import { renderForge, renderTurn, type ScriptedReply } from '../turn.js';
import type { CallMove } from './moves.js';

const UNUSABLE: readonly CallMove[] = [{ action: 'no such action', params: {} }];

export interface OpenRequest {
  readonly runId: string;
  readonly purpose: ModelRequest['purpose'];
  call(calls: readonly CallMove[]): void;
  /** Answers this turn, and each later attempt at it, with a reply that is rejected. */
  giveUp(): void;
  /** Answers a forge call with these fields, or fails it if there are none. */
  forge(fields: JsonObject | undefined): void;
}

export class Puppet implements Model {
  readonly name = 'explore';
  readonly protocol = 'tools';
  // A loop with a budget in dollars refuses a model that has no price.
  readonly price = { input: 0, output: 0 };
  readonly open = new Set<OpenRequest>();
  readonly #givenUp = new Set<string>();
  readonly #onOpen: (request: OpenRequest) => void;

  constructor(onOpen: (request: OpenRequest) => void) {
    this.#onOpen = onOpen;
  }

  readonly generate: Model['generate'] = async (request, onDelta) => {
    const { text, calls } = await this.#hold(request);
    if (text) onDelta({ type: 'text', text });
    for (const [index, call] of calls.entries()) {
      onDelta({ type: 'call', name: call.name });
      onDelta({ type: 'arguments', call: index, text: call.arguments });
    }
    return { finish: 'stop', usage: { input: 0, output: 0 } };
  };

  #hold(request: ModelRequest): Promise<ScriptedReply> {
    const { runId = '', purpose, signal } = request;
    const protocol: Protocol = request.tools ? 'tools' : request.schema ? 'schema' : 'text';
    const turn = purpose.kind === 'turn' ? `${runId} ${purpose.iteration}` : '';
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const close = (reply: ScriptedReply | Error): void => {
        signal.removeEventListener('abort', abort);
        this.open.delete(open);
        if ('calls' in Object(reply)) resolve(reply as ScriptedReply);
        else reject(reply);
      };
      const abort = (): void => close(signal.reason);
      const open: OpenRequest = {
        runId,
        purpose,
        call: (calls) => close(renderTurn(calls, protocol, request)),
        giveUp: () => {
          this.#givenUp.add(turn);
          open.call(UNUSABLE);
        },
        forge: (fields) =>
          close(
            fields && purpose.kind === 'forge'
              ? renderForge(purpose.name, fields, protocol, request)
              : new ModelError('fatal', 'The model gave no reply to this forge call.'),
          ),
      };
      signal.addEventListener('abort', abort);
      this.open.add(open);
      if (this.#givenUp.has(turn)) open.giveUp();
      else this.#onOpen(open);
    });
  }
}
