import type { ModelRequest } from '../../define/model.js';
import type { Failure } from '../provider/failure.js';
import { replySchema } from '../provider/wire-schema.js';
import { echoOf } from './echo.js';

interface Sign {
  /** How a server words its objection. */
  readonly says: RegExp;
  /** Whether the change would make this request another. */
  changes(request: ModelRequest, objection: string): boolean;
}

/** A server that names a field may be asking for it. */
const wanted = /must be (passed|preserved)|missing|required to/i;

const always = (): boolean => true;
const hasCalls = ({ messages }: ModelRequest): boolean => messages.some(({ role }) => role === 'tool');
const unwantedEcho = (field: string, says: RegExp): Sign => ({
  says,
  changes: ({ messages }, objection) => !wanted.test(objection) && messages.some((message) => field in echoOf(message)),
});

/** The ways in which a server may need its requests changed. */
const signs = {
  responsesApi: { says: /\bv1\/responses\b|\bresponses api\b/i, changes: always },
  noStreamOptions: { says: /stream_options|include_usage/, changes: always },
  noToolChoice: {
    says: /tool[_ ]choice/i,
    changes: ({ tools, purpose }) => tools !== undefined && purpose.kind === 'forge',
  },
  noStrict: {
    says: /\bstrict\b|invalid schema/i,
    changes: ({ schema }) => schema !== undefined && replySchema(schema, true).strict === true,
  },
  /** Servers word this in too many ways, and the request is whole without it. */
  noOptionalSchema: { says: /^/, changes: ({ optionalSchema }) => optionalSchema !== undefined },
  noEncryptedReasoning: { says: /encrypted[_ ]content/i, changes: always },
  no_reasoning_details: unwantedEcho('reasoning_details', /reasoning_details/),
  no_reasoning_content: unwantedEcho('reasoning_content', /reasoning_content/),
  no_reasoning: unwantedEcho('reasoning', /['"`.]reasoning\b(?!_)/),
  no_extra_content: unwantedEcho('extra_content', /extra_content/),
  // The next three are met after a fallback, when the history holds another model's calls.
  /** DeepSeek and Kimi. */
  reasoningOnEveryReply: {
    says: /reasoning_content/,
    changes: ({ messages }, objection) =>
      wanted.test(objection) &&
      messages.some((message) => message.role === 'assistant' && !('reasoning_content' in echoOf(message))),
  },
  /** Gemini 3. */
  signatureOnEveryStep: {
    says: /missing (a |the )?`?thought[_ ]?signature/i,
    changes: ({ messages }) =>
      messages.some((message) => message.role === 'assistant' && !('extra_content' in echoOf(message))),
  },
  /** Mistral takes nine letters and digits, and OpenAI at most 40 characters. */
  portableCallIds: {
    says: /tool[_ ]call[_ ]ids?\b.{0,120}(must be|should be|too long)|tool_calls\[\d+\]\.id.{0,20}too long/i,
    changes: hasCalls,
  },
} satisfies Record<string, Sign>;

export type Quirk = keyof typeof signs;

/** A set is never changed, so a request that fails can be judged by the one that it was built with. */
export type Quirks = ReadonlySet<Quirk>;

/** What a failure shows that wasn't known when the request was built. If there is any, it is worth sending again. */
export function quirksShownBy({ facts }: Failure, request: ModelRequest, known: Quirks): Quirk[] {
  const { status = 400, detail = '' } = facts;
  if (![400, 404, 422].includes(status)) return [];
  return (Object.keys(signs) as Quirk[]).filter(
    (name) => !known.has(name) && signs[name].says.test(detail) && signs[name].changes(request, detail),
  );
}
