import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import type { ModelDelta, ToolSpec } from '../../define/model.js';
import { Failure } from '../provider/failure.js';

const mostCalls = 1024;

interface Fragment {
  readonly index: Json | undefined;
  readonly id: string;
  readonly name: string;
  readonly text: string;
}

class Call {
  readonly index: Json | undefined;
  id = '';
  name = '';
  text = '';
  signature: Json = null;
  /** The call's index in the reply, once it has been announced. */
  place: number | undefined;
  /** Is true if the call's name came again after its arguments had ended. */
  renamed = false;
  #depth = 0;
  #opened = false;
  #inString = false;
  #escaped = false;

  constructor(index: Json | undefined) {
    this.index = index;
  }

  get closed(): boolean {
    return this.#opened && this.#depth === 0;
  }

  get midway(): boolean {
    return this.#depth > 0;
  }

  append(text: string): void {
    this.text += text;
    for (const char of text) {
      if (this.#escaped) this.#escaped = false;
      else if (char === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = char === '\\';
      else if (char === '}') this.#depth -= 1;
      else if (char === '{') {
        this.#depth += 1;
        this.#opened = true;
      }
    }
  }
}

/**
 * Sorts streamed fragments into calls. Servers leave out the index or the id, give every call index 0, repeat the
 * name or split it, so the surest sign of a new call is a name that comes after finished arguments.
 */
export class ToolCalls {
  readonly #tools: readonly ToolSpec[];
  readonly #onDelta: (delta: ModelDelta) => void;
  readonly #calls: Call[] = [];
  readonly #announced: Call[] = [];

  constructor(tools: readonly ToolSpec[], onDelta: (delta: ModelDelta) => void) {
    this.#tools = tools;
    this.#onDelta = onDelta;
  }

  /** Takes one chunk's fragments, and says whether they held anything. */
  take(fragments: readonly Json[]): boolean {
    const earlier = this.#calls.length;
    let progressed = false;
    for (const raw of fragments.filter(isJsonObject)) {
      const fragment = parseFragment(raw);
      const { id, name, text } = fragment;
      if (!id && !name && !text && !raw.extra_content) continue;
      const known = this.#find(fragment);
      // Some servers end by sending the whole call again.
      const resent =
        known?.closed && id !== '' && id === known.id && text === known.text && !this.#differs(known, name);
      const sameChunk = known !== undefined && this.#calls.lastIndexOf(known) >= earlier;
      const call =
        known && (resent || !this.#startsAnother(known, fragment, sameChunk)) ? known : this.#open(fragment, known);
      call.signature = raw.extra_content ?? call.signature;
      if (!resent) this.#extend(call, fragment);
      progressed ||= call !== known || (text !== '' && !resent);
    }
    return progressed;
  }

  /** Announces the calls that are still held back, and gives each call's signature. */
  end(): Json[] {
    for (const call of this.#calls) this.#announce(call);
    return this.#announced.map(({ signature }) => signature);
  }

  #find({ index, id, name }: Fragment): Call | undefined {
    const last = this.#calls.at(-1);
    const atIndex = (call: Call): boolean => index === undefined || call.index === index;
    const match = this.#calls.findLast((call) => id !== '' && call.id === id && atIndex(call));
    // Arguments with no id, no name and an unknown index can only continue the last call.
    return match ?? this.#calls.findLast(atIndex) ?? (id || name || last?.closed ? undefined : last);
  }

  #startsAnother(call: Call, { id, name, text }: Fragment, sameChunk: boolean): boolean {
    const opensObject = text.trimStart().startsWith('{');
    if (!name) return call.closed && call.renamed && opensObject;
    if (!call.name) return false;
    if (call.midway && name === call.name) return false;
    if (id && call.id && id !== call.id) return true;
    if (this.#differs(call, name)) return call.text !== '' || (this.#isTool(call.name) && this.#isTool(name));
    return call.closed ? opensObject : sameChunk && text === '';
  }

  #differs(call: Call, name: string): boolean {
    return name !== '' && name !== call.name;
  }

  #isTool(name: string): boolean {
    return this.#tools.some((tool) => tool.name === name);
  }

  #open({ index, name }: Fragment, previous: Call | undefined): Call {
    if (this.#calls.length === mostCalls) {
      throw new Failure(`The reply has more than ${mostCalls} tool calls.`, { kind: 'transient' });
    }
    const last = this.#calls.at(-1);
    if (last?.name) this.#announce(last);
    const call = new Call(index);
    if (!name && previous) call.name = previous.name;
    this.#calls.push(call);
    return call;
  }

  #extend(call: Call, { id, name, text }: Fragment): void {
    call.id ||= id;
    call.renamed ||= call.closed && name !== '';
    if (call.place === undefined) call.name = name.startsWith(call.name) ? name : call.name + name;
    call.append(text);
    if (call.place === undefined) {
      if (call.name && call.text) this.#announce(call);
    } else if (text) this.#onDelta({ type: 'arguments', call: call.place, text });
  }

  #announce(call: Call): void {
    if (call.place !== undefined) return;
    const { name, id, text } = call;
    // Results are matched to calls by id. So a repeated id is left out, and the engine makes a new one.
    const unique = id !== '' && !this.#announced.some((other) => other.id === id);
    call.place = this.#announced.push(call) - 1;
    this.#onDelta(unique ? { type: 'call', name, id } : { type: 'call', name });
    if (text) this.#onDelta({ type: 'arguments', call: call.place, text });
  }
}

function parseFragment({ index, id, function: called }: JsonObject): Fragment {
  const { name, arguments: given }: JsonObject = isJsonObject(called) ? called : {};
  return {
    index: index ?? undefined,
    id: typeof id === 'string' ? id : '',
    name: typeof name === 'string' ? name : '',
    text: typeof given === 'string' ? given : given ? JSON.stringify(given) : '',
  };
}
