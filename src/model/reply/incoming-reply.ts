// Turns a model's deltas into calls, under any protocol, and streams their fields on the way.
import type { JsonObject } from '../../../machines/json.js';
import type { ModelReply, ParsedCall, RawReply } from '../../../machines/prompt.js';
import { type Tag, type Target, THOUGHT_FIELD } from '../../define/action.js';
import { type Emit, THOUGHT_NODE } from '../../define/events.js';
import type { ModelDelta, ModelEnd } from '../../define/model.js';
import { createArgumentsParser, createReplyParser } from './parser.js';
import { ReplyStreams, type Streamed } from './reply-streams.js';

/** What the reader has to know of the actions that may come. */
export interface Expected {
  readonly actions: ReadonlyMap<
    string,
    { readonly targets: ReadonlyMap<string, Target>; readonly tags?: Readonly<Record<string, Tag>> }
  >;
  readonly nonce: string;
  readonly streamsThoughts: boolean;
  /** Set when text is a thought and not JSON: what text with no call after it means. */
  readonly plainText?: (text: string) => Reading;
  callId(index: number): string;
}

export type Reading =
  { readonly calls: readonly Omit<ParsedCall, 'id'>[]; readonly thought: string } | { readonly problem: string };

type NativeCall = { id: string; name: string; arguments: string; parser: ReturnType<typeof createArgumentsParser> };

const REASONING = 'reasoning';
const THOUGHT = 'thought';
const thoughtTarget: Target = { nodeId: THOUGHT_NODE, contentType: 'text/markdown' };

export class IncomingReply {
  readonly #expected: Expected;
  readonly #streams: ReplyStreams;
  readonly #thoughts: Target | undefined;
  readonly #calls: NativeCall[] = [];
  #parser: ReturnType<typeof createReplyParser> | undefined;
  #text = '';
  #reasoning = '';

  constructor(expected: Expected, emit: Emit) {
    this.#expected = expected;
    this.#streams = new ReplyStreams(emit);
    this.#thoughts = expected.streamsThoughts ? thoughtTarget : undefined;
  }

  push(delta: ModelDelta): void {
    if (delta.type === 'text') {
      this.#text += delta.text;
      if (this.#expected.plainText) this.#streams.write(THOUGHT, this.#thoughts, delta.text);
      else this.#textParser().push(delta.text);
    } else if (delta.type === 'reasoning') {
      this.#reasoning += delta.text;
      this.#streams.write(REASONING, this.#thoughts, delta.text);
    } else if (delta.type === 'call') {
      const index = this.#calls.length;
      const parser = createArgumentsParser((key, text) => this.#writeField(index, delta.name, key, text));
      this.#calls.push({ id: delta.id || this.#expected.callId(index), name: delta.name, arguments: '', parser });
    } else {
      const call = this.#calls[delta.call];
      if (!call) throw new Error(`The model gave arguments for call ${delta.call}, which it never opened.`);
      call.arguments += delta.text;
      call.parser.push(delta.text);
    }
  }

  /** Nothing of a failed reply stays on show. */
  reject(finish?: ModelEnd['finish']): ModelReply {
    this.#streams.discard();
    return { raw: this.raw(finish), calls: [], thought: '', streams: [] };
  }

  end({ finish, echo }: ModelEnd): { reply: ModelReply; problem?: string } {
    const reading =
      finish === 'length' ? { problem: 'The reply was cut off at the length limit. Write less.' } : this.#read();
    if ('problem' in reading) return { reply: this.reject(finish), problem: reading.problem };

    const { thought } = reading;
    const calls = reading.calls.map((call, index) => ({
      id: this.#calls[index]?.id ?? this.#expected.callId(index),
      ...call,
    }));
    const thoughts = this.#thoughts
      ? [
          { slot: REASONING, text: this.#reasoning },
          { slot: THOUGHT, text: thought },
        ]
      : [];
    const streams = this.#streams.settle([
      ...thoughts.map((entry) => ({ ...entry, target: thoughtTarget })),
      ...calls.flatMap((call, index) => this.#streamedFields(call, index)),
    ]);
    return { reply: { raw: this.raw(finish), calls, thought, streams, ...(echo !== undefined && { echo }) } };
  }

  raw(finish?: ModelEnd['finish']): RawReply {
    return {
      text: this.#text,
      ...(this.#reasoning && { reasoning: this.#reasoning }),
      ...(this.#calls.length > 0 && { calls: this.#calls.map(({ parser: _parser, ...call }) => call) }),
      ...(finish && { finish }),
    };
  }

  #read(): Reading {
    if (this.#calls.length > 0) return this.#readCalls();
    if (this.#expected.plainText) return this.#expected.plainText(this.#text);
    const parsed = this.#textParser().end();
    if (!parsed.ok) return parsed;
    const { [THOUGHT_FIELD]: thought, ...fields } = parsed.fields;
    const tags = Object.entries(this.#expected.actions.get(parsed.action)?.tags ?? {});
    const filled = tags.flatMap(([tag, { param }]) =>
      parsed.blocks[tag] === undefined ? [] : [[param, parsed.blocks[tag]]],
    );
    const call = { action: parsed.action, fields: { ...fields, ...Object.fromEntries(filled) } };
    return { calls: [call], thought: typeof thought === 'string' ? thought : '' };
  }

  #readCalls(): Reading {
    const calls: { action: string; fields: JsonObject }[] = [];
    for (const { name, parser } of this.#calls) {
      const parsed = parser.end();
      if (!parsed.ok) return { problem: `In the call of "${name}": ${parsed.problem}` };
      calls.push({ action: name, fields: parsed.fields });
    }
    return { calls, thought: this.#expected.plainText ? this.#text : '' };
  }

  #textParser(): ReturnType<typeof createReplyParser> {
    let chosen: string | undefined;
    this.#parser ??= createReplyParser(this.#expected.nonce, {
      field: (action, key, text) => {
        chosen = action;
        if (key === THOUGHT_FIELD) this.#streams.write(THOUGHT, this.#thoughts, text);
        else if (action !== undefined) this.#writeField(0, action, key, text);
      },
      block: (tag, text) => {
        // A block may come before the action is known.
        const { actions } = this.#expected;
        const owner = [actions.get(chosen ?? ''), ...actions.values()].find((action) => action?.tags?.[tag]);
        const param = owner?.tags?.[tag]?.param;
        if (param) this.#streams.write(`0:${param}`, owner.targets.get(param), text);
      },
      reset: () => this.#streams.discard(REASONING),
    });
    return this.#parser;
  }

  #writeField(call: number, action: string, key: string, text: string): void {
    const target = this.#expected.actions.get(action)?.targets.get(key);
    if (target) this.#streams.write(`${call}:${key}`, target, text);
  }

  #streamedFields({ action, fields }: ParsedCall, call: number): Streamed[] {
    return [...(this.#expected.actions.get(action)?.targets ?? [])].flatMap(([key, target]) => {
      const text = fields[key] ?? (fields.params as JsonObject | undefined)?.[key];
      return typeof text === 'string' ? { slot: `${call}:${key}`, target, text } : [];
    });
  }
}
