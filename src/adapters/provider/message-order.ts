// The order of a request's messages, and the places in it at which a provider should cache.
import type { Message, ModelFile, ModelRequest } from '../../define/model.js';
import { cached } from './cached.js';
import { cachesOnRequest, type Quirks } from './quirks.js';

/**
 * Separates a result from the text that is joined to it. A result can't fake this, since the engine breaks up whatever
 * looks like a marker.
 */
const endOfResult = '\n\n<|END_OF_RESULT|>\nThe result has ended. What follows is meant for you.\n';
const goingOn: Message = { role: 'assistant', content: 'I have the results.' };
/** Stands between a message's own text and the tail that joined it. */
const separator = '\n\n';

export interface Ordered {
  readonly messages: readonly Message[];
  /** The indexes of the messages that get a cache mark. */
  readonly cacheMarks: readonly number[];
}

/**
 * Arranges the messages as the provider needs them, and places the cache marks. With `filesInResults` off, the results'
 * files move to a user message, since chat completions take files only there.
 */
export function orderMessages(request: ModelRequest, quirks: Quirks, filesInResults: boolean): Ordered {
  const given = filesInResults ? request.messages : moveFilesOutOfResults(request.messages);
  if (!cachesOnRequest(quirks)) return { messages: joinAsides(given), cacheMarks: [] };

  // These models accept a user message after results. So the tail, which changes each turn, can be a separate message
  // behind the cache mark.
  const messages: Message[] = [];
  let [previousEnd, end] = [-1, -1];
  for (const message of given) {
    if (message.role === 'assistant') previousEnd = end;
    const isLast = message === request.messages.at(-1);
    const { own, tail } = isLast ? splitOffTail(message, request.tailChars) : splitOffKeptTail(message);
    if (own) end = messages.push(own) - 1;
    if (tail) messages.push(tail);
  }
  const system = messages[0]?.role === 'system' ? [0] : [];
  // Claude looks back from a mark for what the last request wrote. GPT looks only at the marks themselves.
  const turn = request.purpose.kind === 'turn' ? [quirks.has('claude') ? -1 : previousEnd, end] : [];
  return { messages, cacheMarks: quirks.has('noCacheMarks') ? [] : [...system, ...turn] };
}

function splitOffTail(message: Message, tailChars: number | undefined): { own?: Message; tail?: Message } {
  if (message.role !== 'user' || !tailChars) return { own: message };
  const content = message.content.slice(0, -tailChars - separator.length);
  return {
    ...(content && { own: { ...message, content } }),
    tail: { role: 'user', content: message.content.slice(-tailChars) },
  };
}

const splitOffKeptTail = cached((message: Message) =>
  splitOffTail(message, message.role === 'user' ? message.tailChars : 0),
);

function moveFilesOutOfResults(messages: readonly Message[]): readonly Message[] {
  if (!messages.some(({ role, files }) => role === 'tool' && files?.length)) return messages;
  let moved: ModelFile[] = [];
  return messages.flatMap((message, index): Message[] => {
    if (message.role !== 'tool') return [message];
    moved.push(...(message.files ?? []));
    const result = { ...message, files: undefined };
    if (moved.length === 0 || messages[index + 1]?.role === 'tool') return [result];
    const files = moved;
    moved = [];
    return [result, { role: 'user', content: 'These are the files of those results.', files }];
  });
}

/**
 * Leaves no user message right after a tool's result. Mistral refuses one there, and the templates of Qwen, GLM and
 * Gemma drop all reasoning before it. So an aside joins the result, and anything else follows a short assistant message.
 * Some templates also insist that roles alternate, so a user's messages in a row become one.
 */
function joinAsides(messages: readonly Message[]): Message[] {
  const joined: Message[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (message.role !== 'user' || (last?.role !== 'tool' && last?.role !== 'user')) joined.push(message);
    else if (last.role === 'user') {
      const files = [...(last.files ?? []), ...(message.files ?? [])];
      joined[joined.length - 1] = { role: 'user', content: last.content + separator + message.content, files };
    } else if (message.aside && !message.files?.length) {
      joined[joined.length - 1] = { ...last, content: last.content + endOfResult + message.content };
    } else joined.push(goingOn, message);
  }
  return joined;
}
