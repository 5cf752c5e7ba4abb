import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { noJson, type Problem, problems } from './problems.js';
import { ACTION_KEY, CALL_KEY, CALLS_KEY, MAX_CALLS } from './wrappers.js';

export type WrittenCall = { readonly action: string; readonly fields: JsonObject };

export type Block = { readonly tag: string; readonly text: string };

export type ParsedReply =
  | {
      readonly ok: true;
      readonly calls: readonly WrittenCall[];
      readonly blocks: readonly Block[];
      /** Set if another action object came after the reply's own, even if it only repeats that. */
      readonly hasLooseObject: boolean;
      /** The actions of those later objects, without the repeats. */
      readonly passedOver: readonly string[];
    }
  | ({ readonly ok: false } & Problem);

/** The rest of an action object, left over as prose by a fault earlier in that object. */
const STRANDED_ACTION = /[,"'\d\]}]\s*["']@action["']\s*:\s*["']/;
/** The rest of an object that an unescaped `"}`, or one brace too many, closed early. */
const STRANDED_END = /["']\s*}|^[\s\]}]*,\s*["'][^"'\n]+["']\s*:|["']\s*,\s*["'][@\w]+["']\s*:/;

function readCall(value: Json | undefined): WrittenCall | undefined {
  if (!isJsonObject(value)) return undefined;
  const { [CALL_KEY]: wrapped, ...beside } = value;
  const isWrapped = !(ACTION_KEY in value) && isJsonObject(wrapped);
  const { [ACTION_KEY]: action, ...fields } = isWrapped ? { ...beside, ...wrapped } : value;
  return typeof action === 'string' ? { action, fields } : undefined;
}

/** The items of a list, bare or under its key. Any other value is its only item. */
function listItems(value: Json): readonly Json[] {
  if (!isJsonObject(value) || ACTION_KEY in value) return Array.isArray(value) ? value : [value];
  const wrapped = value[CALLS_KEY] ?? value[CALL_KEY];
  if (Array.isArray(wrapped)) return wrapped;
  return [value[CALLS_KEY] ?? value];
}

/**
 * Collects the objects and blocks that were found since the thinking ended, and decides which of them are the reply.
 */
export class Draft {
  private calls: readonly WrittenCall[] | undefined;
  private callsText: string | undefined;
  private problem: string | undefined;
  private isBlockProblem = false;
  private readonly blocks = new Map<string, string[]>();
  private readonly foreignBlocks: { tag: string; text: string | undefined }[] = [];
  private readonly passedOver = new Set<string>();
  private hasLooseObject = false;
  private hasBrokenObject = false;
  private prose = '';
  private isJustAfterCall = false;

  /** Whether no object has yet been taken as the reply, well formed or not. */
  get isOpen(): boolean {
    return !this.calls && !this.problem;
  }

  get hasBlocks(): boolean {
    return this.blocks.size > 0;
  }

  /** Whether a different action has followed the reply's, which means that the model is making up the next turns. */
  private get hasRunOn(): boolean {
    return this.passedOver.size > 0;
  }

  /** Whether another block with this tag can be used. Each call may have one. */
  wantsBlock(tag: string): boolean {
    return !this.hasRunOn && (this.blocks.get(tag)?.length ?? 0) < (this.calls?.length ?? 1);
  }

  refuse(problem: string): void {
    this.problem ??= problem;
  }

  refuseBlock(problem: string): void {
    this.isBlockProblem ||= this.problem === undefined;
    this.refuse(problem);
  }

  readonly addProse = (text: string): void => {
    if (this.isJustAfterCall || (this.hasBrokenObject && this.isOpen)) this.prose += text;
  };

  /** Called where an object or a block starts. */
  endProse(): void {
    if (this.isJustAfterCall && STRANDED_END.test(this.prose)) this.refuse(problems.syntax);
    this.isJustAfterCall = false;
  }

  addBrokenObject(action: string | undefined): void {
    this.hasBrokenObject = true;
    if (action === undefined) return;
    this.hasLooseObject = true;
    this.passedOver.add(action);
  }

  addValue(value: Json): void {
    const items = listItems(value);
    const calls = items.flatMap((item) => readCall(item) ?? []);
    if (calls.length === 0) return;
    if (this.calls) {
      this.hasLooseObject = true;
      this.callsText ??= JSON.stringify(this.calls);
      if (JSON.stringify(calls) !== this.callsText) for (const { action } of calls) this.passedOver.add(action);
      return;
    }
    if (STRANDED_ACTION.test(this.prose)) this.refuse(problems.syntax);
    if (calls.length < items.length) this.refuse(problems.itemWithoutAction);
    if (calls.length > MAX_CALLS) this.refuse(problems.tooManyCalls);
    this.calls = calls;
    this.prose = '';
    this.isJustAfterCall = true;
  }

  addBlock(tag: string, text: string): void {
    const texts = this.blocks.get(tag) ?? [];
    if (this.wantsBlock(tag)) this.blocks.set(tag, [...texts, text]);
    else if (!this.hasRunOn && !texts.includes(text)) this.refuseBlock(problems.twoBlocks(tag));
  }

  /** `text` is undefined for a block that was never closed. */
  addForeignBlock(tag: string, text: string | undefined): void {
    if (!this.hasRunOn) this.foreignBlocks.push({ tag, text });
  }

  conclude(nonce: string): ParsedReply {
    this.endProse();
    const [foreign, another] = this.hasBlocks ? [] : this.foreignBlocks;
    if (foreign && another) this.refuseBlock(problems.wrongNonce(foreign.tag, nonce));
    else if (foreign?.text !== undefined) this.blocks.set(foreign.tag, [foreign.text]);
    else if (foreign) this.refuseBlock(problems.openBlock(foreign.tag, nonce));
    if (!this.calls && STRANDED_ACTION.test(this.prose)) this.refuse(problems.syntax);

    // A model that wrote no call has only copied the prompt's sections, and advice on writing blocks would mislead it
    // further.
    if (this.problem && (this.calls || !this.isBlockProblem)) return { ok: false, problem: this.problem };
    if (!this.calls) return { ok: false, ...noJson };
    const blocks = [...this.blocks].flatMap(([tag, texts]) => texts.map((text) => ({ tag, text })));
    const { calls, hasLooseObject } = this;
    return { ok: true, calls, blocks, hasLooseObject, passedOver: [...this.passedOver] };
  }
}
