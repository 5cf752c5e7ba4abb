// Draws a thread's message from its parts, in the forms in which they were shown while its run was at work.
import { jsonToText } from '../../machines/json.js';
import type { Source } from '../../machines/outcome.js';
import type { AssistantMessage, ThreadMessage } from '../../src/store/thread/messages.js';
import type { ActionPart, MessagePart } from '../../src/store/thread/parts.js';
import { inCliTerms } from '../wording.js';
import { describeWait } from './ask.js';
import { describeCall, MAX_DETAIL_CHARS, UNDER } from './narrator.js';
import { describeStatus } from './outcome.js';
import type { Paint } from './style.js';
import { indented, inert, oneLine, visibleJson } from './text.js';

export interface Canvas {
  readonly paint: Paint;
  readonly columns: number;
}

/** A question that is still open is left out, since the caller asks it or says how to answer it. */
export function drawMessage(message: ThreadMessage, openWaitIds: readonly string[], canvas: Canvas): string[] {
  const { paint } = canvas;
  if (message.role === 'user') {
    const files = (message.attachments ?? []).map((name) => `  + ${oneLine(name)}`);
    return [indented(inert(message.text), '> '), ...files].map((line) => paint('dim', line));
  }
  const shown = message.parts.filter((part) => part.type !== 'question' || !openWaitIds.includes(part.id));
  // A run that waits lists its sources when it ends.
  const sources = message.status === 'waiting' ? [] : shown.filter((part) => part.type === 'source');
  return [
    ...shown.flatMap((part) => drawPart(part, canvas)),
    ...(message.text || message.output === undefined ? [] : [visibleJson(message.output)]),
    ...drawSources(sources, paint),
    ...drawEnding(message, paint),
  ];
}

export function drawSources(sources: readonly Source[] = [], paint: Paint): string[] {
  return sources.map(({ title, url }, index) =>
    paint(
      'dim',
      `  [${index + 1}] ${oneLine(title, MAX_DETAIL_CHARS)}${url && url !== title ? `  ${oneLine(url)}` : ''}`,
    ),
  );
}

function drawPart(part: MessagePart, canvas: Canvas): string[] {
  const { paint, columns } = canvas;
  switch (part.type) {
    case 'text':
      return [inert(inCliTerms(part.text))];
    case 'reasoning':
      return [UNDER + paint('dim', oneLine(part.text, columns - UNDER.length - 1))];
    case 'action':
      return drawAction(part, canvas);
    case 'question':
      return [
        describeWait({ kind: 'question', question: part.text, loop: 'The assistant' }, paint),
        part.answer === undefined
          ? paint('dim', '  No answer was given.')
          : indented(inert(`Your answer: ${part.answer}`), '  '),
      ];
    case 'source':
      // They are listed together, below the answer.
      return [];
  }
}

function drawAction({ name, params, status, result, approval }: ActionPart, { paint, columns }: Canvas): string[] {
  const aside = (text: string): string => UNDER + paint('dim', oneLine(text, MAX_DETAIL_CHARS));
  const lines = [
    `  ${paint('dim', '·')} ${describeCall(name, params ?? approval?.params, columns - UNDER.length - 1, paint)}`,
  ];
  if (approval?.approved !== undefined)
    lines.push(aside(`The approval was ${approval.approved ? 'given' : 'denied'}. ${approval.reason ?? ''}`));
  else if (status === 'denied' || status === 'skipped') lines.push(aside('It did not run.'));
  if (status === 'failed')
    lines.push(
      `${UNDER}${paint('red', '✗')} ${oneLine(inCliTerms(jsonToText(result ?? 'It failed.')), MAX_DETAIL_CHARS)}`,
    );
  return lines;
}

function drawEnding({ status, reason = 'exit', error, text, output }: AssistantMessage, paint: Paint): string[] {
  if (status === 'waiting' || (status === 'completed' && (text || output !== undefined))) return [];
  if (status === 'running') return [paint('dim', '… It has not ended: it is at work elsewhere, or was interrupted.')];
  return [describeStatus(status, reason, paint), ...(error ? [`  ${oneLine(inCliTerms(error.message))}`] : [])];
}
