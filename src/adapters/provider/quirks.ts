// A quirk is one way in which a server needs its requests changed. Some are known from the model's name, and the rest
// are learnt from the server's error messages. These are the changes:
//
// - A field that the server rejects is left out: a forge call's `tool_choice`, `strict`, the optional schema, reasoning
//   that is sent back, a cache mark, the default token limit or `stream_options`.
// - If the history holds another model's calls, DeepSeek gets blank reasoning, Gemini gets Google's placeholder
//   signature, and Mistral gets call ids of nine letters and digits.
// - Documents get plain, distinct names on Bedrock, and after any server has refused a name.
// - If the server asks for the Responses API, that is used.
// - Claude, and GPT-5.6 and later, get cache marks after the system prompt and after the last text that the next
//   request will repeat. GPT also gets one where the last request had one.
import { listIn, objectIn } from '../../define/json/loose-json.js';
import type { Message, ModelRequest } from '../../define/model.js';
import type { Failure } from './failure.js';
import { toReplySchema } from './wire-schema.js';

interface Sign {
  /** How a server words its objection. */
  readonly says: RegExp;
  /** Whether the change would alter this request. If it wouldn't, the objection is about something else. */
  changes(request: ModelRequest, objection: string, known: ReadonlySet<string>): boolean;
}

/** Matches an error that asks for a field, as opposed to one that rejects it. */
const wanted = /must be (passed|preserved)|missing|required to/i;

const always = (): boolean => true;
const echoIn = (message: Message) => objectIn(message.role === 'assistant' ? message.echo : undefined);
/** `aiSdkModel` keeps `parts`, and doesn't know under which field its provider sends them. */
const unwantedEcho = (field: string, says: RegExp): Sign => ({
  says,
  changes: ({ messages }, objection) =>
    !wanted.test(objection) && messages.map(echoIn).some((echo) => field in echo || listIn(echo.parts).length > 0),
});
const someReplyLacks = ({ messages }: ModelRequest, field: string): boolean =>
  messages.some((message) => message.role === 'assistant' && !(field in echoIn(message)));

const signs = {
  responsesApi: { says: /\bv1\/responses\b|\bresponses api\b/i, changes: always },
  noStreamOptions: { says: /stream_options|include_usage/, changes: always },
  noToolChoice: {
    says: /tool[_ ]?choice/i,
    changes: ({ tools, purpose }) => tools !== undefined && purpose.kind === 'forge',
  },
  noStrict: {
    says: /\bstrict\b|invalid schema/i,
    changes: ({ schema }) => schema !== undefined && toReplySchema(schema, true).strict === true,
  },
  /**
   * Matches any objection. Servers word this one in too many ways, and the request works without the optional schema.
   */
  noOptionalSchema: { says: /^/, changes: ({ optionalSchema }) => optionalSchema !== undefined },
  noCacheMarks: {
    says: /cache_?(control|point|breakpoint)|prompt caching/i,
    changes: (_request, _objection, known) => cachesOnRequest(known),
  },
  noTokenLimit: {
    says: /max(imum)?[_ ]?(output[_ ])?tokens/i,
    changes: (_request, _objection, known) => known.has('needsTokenLimit'),
  },
  noEncryptedReasoning: { says: /encrypted[_ ]content/i, changes: always },
  no_reasoning_details: unwantedEcho('reasoning_details', /reasoning_details/),
  no_reasoning_content: unwantedEcho('reasoning_content', /reasoning_?content/i),
  no_reasoning: unwantedEcho('reasoning', /['"`.]reasoning\b(?!_)/),
  no_extra_content: unwantedEcho('extra_content', /extra_content/),
  /** Bedrock restricts the names of documents. */
  plainFileNames: {
    says: /document (file )?names?\b/i,
    changes: ({ messages }) => messages.some(({ files }) => files?.length),
  },
  // The next three are met after a fallback, when the history holds another model's calls.
  /** DeepSeek and Kimi want reasoning on every reply. */
  reasoningOnEveryReply: {
    says: /reasoning_content/,
    changes: (request, objection) => wanted.test(objection) && someReplyLacks(request, 'reasoning_content'),
  },
  /** Gemini 3 wants a thought signature on each reply's first call. */
  signatureOnEveryStep: {
    says: /missing (a |the )?`?thought[_ ]?signature/i,
    changes: (request) => someReplyLacks(request, 'extra_content'),
  },
  /** Mistral takes nine letters and digits, OpenAI at most 40 characters, and Anthropic no punctuation. */
  portableCallIds: {
    says: /tool[_ ]call[_ ]ids?\b.{0,120}(must be|should be|too long)|(tool_calls\[\d+\]\.|call_)id.{0,20}too long|tool_use\.id/i,
    changes: ({ messages }) => messages.some(({ role }) => role === 'tool'),
  },
} satisfies Record<string, Sign>;

/**
 * The quirks that can only be known from the model's name. Most cause no error: the server just charges more, or stops
 * early.
 */
type Trait =
  /** Claude caches only at `cache_control` marks, and may be given a schema as a tool. */
  | 'claude'
  /** GPT-5.6 and later read the cache only at a breakpoint. */
  | 'cacheBreakpoints'
  /** Bedrock stops Claude at 4,096 tokens unless the request has a limit. */
  | 'needsTokenLimit'
  /** The server takes call ids of up to 40 letters, digits, `_` and `-`. Knowing this saves a refused request. */
  | 'plainCallIds';

export type Quirk = keyof typeof signs | Trait;

/** A set is never changed, so a request that fails can be judged by the one that it was built with. */
export type Quirks = ReadonlySet<Quirk>;

/** The most that every Claude from 3.7 on can write. */
const CLAUDE_OUTPUT_TOKENS = 32_000;

/** Returns the quirks that are known before the first request. `provider` is OpenTelemetry's name for the provider. */
export function listKnownQuirks(model: string, provider: string | undefined): Quirk[] {
  const isClaude = provider === 'anthropic' || /(^|[/.:])claude-|anthropic[/.]/i.test(model);
  const isBedrock = provider === 'aws.bedrock' || /\bbedrock\/|anthropic\.claude/.test(model);
  const [, major = 0, minor = 0] = /(?:^|[/.])gpt-(\d)(?:\.(\d+))?(?![\da-z])/.exec(model) ?? [];
  const found: (Quirk | false)[] = [
    isClaude && 'claude',
    (Number(major) > 5 || (Number(major) === 5 && Number(minor) >= 6)) && 'cacheBreakpoints',
    isBedrock && 'plainFileNames',
    (isClaude || isBedrock || provider === 'openai') && 'plainCallIds',
    isBedrock && isClaude && !/claude-(v2|instant|3-(?!7))/.test(model) && 'needsTokenLimit',
    provider === 'mistral_ai' && 'portableCallIds',
  ];
  return found.filter((quirk) => quirk !== false);
}

/** Returns the new quirks that a failure reveals. If there are any, the request is worth sending again. */
export function detectQuirks({ facts }: Failure, request: ModelRequest, known: Quirks): Quirk[] {
  const { status = 400, detail = '' } = facts;
  const names = Object.keys(signs) as (keyof typeof signs)[];
  // Bedrock refuses a cache mark as a lack of access.
  const possible = [400, 404, 422].includes(status) ? names : status === 403 ? ['noCacheMarks' as const] : [];
  return possible.filter(
    (name) => !known.has(name) && signs[name].says.test(detail) && signs[name].changes(request, detail, known),
  );
}

export function cachesOnRequest(quirks: ReadonlySet<string>): boolean {
  return quirks.has('claude') || quirks.has('cacheBreakpoints');
}

/** The limit on a reply's tokens to send when the user has set none. */
export function defaultTokenLimit(quirks: Quirks): number | undefined {
  return quirks.has('needsTokenLimit') && !quirks.has('noTokenLimit') ? CLAUDE_OUTPUT_TOKENS : undefined;
}

/** What Gemini takes in place of a signature, on a call that another model made. */
export const PLACEHOLDER_SIGNATURE = 'skip_thought_signature_validator';
