import type { Message, ModelFile } from '../../define/model.js';

/** No result can hold this, since the engine breaks up whatever looks like a marker. */
const endOfResult = '\n\n<|END_OF_RESULT|>\nThe result has ended. What follows is meant for you.\n';
const goingOn: Message = { role: 'assistant', content: 'I have the results.' };

/**
 * Leaves no user message right after a tool's result. Mistral refuses one there, and the templates of Qwen, GLM and
 * Gemma drop all reasoning before it. So an aside joins the result, and anything else follows a short assistant message.
 * With `filesInResults` off, the results' files move to a user message, the only place where chat completions take them.
 */
export function withoutUserAfterTool(messages: readonly Message[], filesInResults: boolean): Message[] {
  const ordered: Message[] = [];
  let moved: ModelFile[] = [];
  const addUser = (message: Message): void => {
    if (ordered.at(-1)?.role === 'tool') ordered.push(goingOn);
    ordered.push(message);
  };
  for (const [index, message] of messages.entries()) {
    const last = ordered.at(-1);
    if (message.role === 'user' && message.aside && last?.role === 'tool') {
      ordered[ordered.length - 1] = { ...last, content: last.content + endOfResult + message.content };
    } else if (message.role === 'user') addUser(message);
    else if (message.role === 'tool' && message.files?.length && !filesInResults) {
      moved.push(...message.files);
      ordered.push({ ...message, files: undefined });
    } else ordered.push(message);
    if (moved.length > 0 && messages[index + 1]?.role !== 'tool') {
      addUser({ role: 'user', content: 'These are the files of those results.', files: moved });
      moved = [];
    }
  }
  return ordered.reduce(joinUsers, []);
}

/** Some templates insist that roles alternate. */
function joinUsers(joined: Message[], message: Message): Message[] {
  const last = joined.at(-1);
  if (last?.role !== 'user' || message.role !== 'user') joined.push(message);
  else {
    const files = [...(last.files ?? []), ...(message.files ?? [])];
    joined[joined.length - 1] = { role: 'user', content: `${last.content}\n\n${message.content}`, files };
  }
  return joined;
}

/** Nine letters and digits, which every server takes as a call's id. The same text always gives the same id. */
export function portableId(text: string): string {
  let hash = 0;
  for (const char of text) hash = (hash * 61 + (char.codePointAt(0) ?? 0)) % 99_999_999_999_973;
  return hash.toString(36).padStart(9, '0');
}
