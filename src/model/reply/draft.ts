import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { problems } from './problems.js';
import { ACTION_KEY, CALL_KEY } from './wrappers.js';

export type ParsedReply =
  | { ok: true; action: string; fields: JsonObject; blocks: Readonly<Record<string, string>> }
  | { ok: false; problem: string };

interface Call {
  readonly action: string;
  readonly fields: JsonObject;
}

/** The rest of an action object, left over as prose by a fault earlier in that object. */
const STRANDED_ACTION = /[,"'\d\]}]\s*["']@action["']\s*:\s*["']/;
/** The rest of an object that an unescaped `"}`, or one brace too many, closed early. */
const STRANDED_END = /["']\s*}|^[\s\]}]*,\s*["'][^"'\n]+["']\s*:|["']\s*,\s*["'][@\w]+["']\s*:/;

function callIn(value: Json | undefined): Call | undefined {
  if (!isJsonObject(value)) return undefined;
  const { [CALL_KEY]: wrapped, ...beside } = value;
  const isWrapped = !(ACTION_KEY in value) && isJsonObject(wrapped);
  const { [ACTION_KEY]: action, ...fields } = isWrapped ? { ...beside, ...wrapped } : value;
  return typeof action === 'string' ? { action, fields } : undefined;
}

/** What has been found since the thinking ended, and the rules for which of it is the reply. */
export class Draft {
  private call: Call | undefined;
  private callText: string | undefined;
  private problem: string | undefined;
  private isBlockProblem = false;
  private readonly blocks = new Map<string, string>();
  private readonly foreignBlocks: { tag: string; text: string | undefined }[] = [];
  /** A different action has followed: the model is making up the next turns. */
  private hasRunOn = false;
  private hasBrokenObject = false;
  private prose = '';
  private isJustAfterCall = false;

  /** No object has yet been taken for the reply, well formed or not. */
  get isOpen(): boolean {
    return !this.call && !this.problem;
  }

  get hasBlocks(): boolean {
    return this.blocks.size > 0;
  }

  wantsBlock(tag: string): boolean {
    return !this.hasRunOn && !this.blocks.has(tag);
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

  addBrokenObject(isAction: boolean): void {
    this.hasBrokenObject = true;
    this.hasRunOn ||= isAction;
  }

  addObject(value: Json): void {
    const call = callIn(value);
    if (!call) return;
    if (this.call) {
      this.callText ??= JSON.stringify(this.call);
      this.hasRunOn ||= JSON.stringify(call) !== this.callText;
      return;
    }
    if (STRANDED_ACTION.test(this.prose)) this.refuse(problems.syntax);
    this.call = call;
    this.prose = '';
    this.isJustAfterCall = true;
  }

  addBlock(tag: string, text: string): void {
    if (this.wantsBlock(tag)) this.blocks.set(tag, text);
    else if (!this.hasRunOn && this.blocks.get(tag) !== text) this.refuseBlock(problems.twoBlocks(tag));
  }

  /** `text` is undefined for a block that was never closed. */
  addForeignBlock(tag: string, text: string | undefined): void {
    if (!this.hasRunOn) this.foreignBlocks.push({ tag, text });
  }

  result(nonce: string): ParsedReply {
    this.endProse();
    const [foreign, another] = this.hasBlocks ? [] : this.foreignBlocks;
    if (foreign && another) this.refuseBlock(problems.wrongNonce(foreign.tag, nonce));
    else if (foreign?.text !== undefined) this.blocks.set(foreign.tag, foreign.text);
    else if (foreign) this.refuseBlock(problems.openBlock(foreign.tag, nonce));
    if (!this.call && STRANDED_ACTION.test(this.prose)) this.refuse(problems.syntax);

    // A model that only copied the prompt's sections would be led further astray by advice on writing blocks.
    if (!this.call && this.isBlockProblem) return { ok: false, problem: problems.noAction };
    if (this.problem || !this.call) return { ok: false, problem: this.problem ?? problems.noAction };
    return { ok: true, ...this.call, blocks: Object.fromEntries(this.blocks) };
  }
}
