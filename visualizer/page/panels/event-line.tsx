// One event, in words.
import { memo, type ReactNode } from 'react';
import type { RunEvent, RunEventOf } from '../../../src/define/events.js';
import { nameState } from '../../../src/define/flow/flow.js';
import { costOf, count, duration, plural, visibleJson } from '../format.js';
import { Fold } from '../parts/fold.js';
import { Icon, type IconName } from '../parts/icon.js';
import { JsonTree } from '../parts/json-tree.js';
import { Text } from '../parts/text.js';
import { partOf } from '../replay/sections.js';
import { type Tone, toneOf } from '../tone.js';
import { FileContent } from './files.js';
import { MessagePart } from './message-part.js';

const GIST_CHARS = 200;
const SAID_CHARS = 400;

/** `gist` shares the title's line, `said` goes below it, and `more` is folded away. */
type Telling = {
  readonly icon: IconName;
  readonly tone: Tone;
  readonly title: string;
  readonly gist?: string;
  readonly said?: string;
  readonly more?: () => ReactNode;
};

export const EventLine = memo(function EventLine({ event, open }: { event: RunEvent; open?: boolean }): ReactNode {
  const telling = tellingOf(event);
  if (!telling) return null;
  const { icon, tone, title, gist, said, more } = telling;
  const line = (
    <>
      <b>{title}</b>
      {gist && <span className="gist">{gist.slice(0, GIST_CHARS)}</span>}
    </>
  );
  return (
    <div className="event" data-tone={tone} data-type={event.type}>
      <Icon name={icon} />
      <div>
        {more ? (
          <Fold title={line} open={open}>
            {more}
          </Fold>
        ) : (
          <div className="line">{line}</div>
        )}
        {said && <Text text={said} limit={SAID_CHARS} prose />}
      </div>
    </div>
  );
});

function valued(value: unknown): Pick<Telling, 'gist' | 'more'> {
  const gist = typeof value === 'string' ? value : visibleJson(value);
  if (gist === '' || gist === '{}') return {};
  return { gist, more: () => (typeof value === 'string' ? <Text text={value} /> : <JsonTree value={value} />) };
}

function tellingOf(event: RunEvent): Telling | undefined {
  switch (event.type) {
    case 'run.start':
      if (event.resumed) return { icon: 'play', tone: 'plain', title: 'Goes on from a stored step' };
      if (event.depth > 0) return { icon: 'child', tone: 'child', title: 'Started', ...valued(event.input) };
      return { icon: 'person', tone: 'plain', title: 'Input', said: event.input };
    case 'steer':
      return { icon: 'person', tone: 'wait', title: 'Steered', said: event.text };
    case 'action':
      return { icon: 'bolt', tone: 'model', title: event.name, ...valued(event.params) };
    case 'action.failed':
      return { icon: 'alert', tone: 'fault', title: `${event.name} failed`, said: event.error.message };
    case 'flow': {
      const [from, to] = [nameState(event.from), nameState(event.value)];
      const title = from === to ? `Flow stays${to && ` in ${to}`}` : `Flow moves to ${to}`;
      const gist = from === to ? `on ${event.event}` : `on ${event.event}, from ${from}`;
      return {
        icon: 'move',
        tone: 'model',
        title,
        gist,
        more: valued({ event: event.event, from, context: event.context }).more,
      };
    }
    case 'flow.refused':
      return {
        icon: 'barred',
        tone: 'fault',
        title: `Flow refused ${event.name}`,
        said: event.reason,
        ...valued(event.params),
      };
    case 'op': {
      const tone = event.error ? 'fault' : 'action';
      return {
        icon: 'child',
        tone,
        title: event.op,
        said: event.error?.message ?? event.note,
        ...valued(event.feedback),
      };
    }
    case 'retry': {
      const title = event.kind === 'bad_reply' ? 'Reply rejected' : 'Request failed';
      const gist = [event.forge, event.delayMs > 0 && `again in ${duration(event.delayMs)}`].filter(Boolean).join(', ');
      return { icon: 'alert', tone: 'fault', title, gist, said: event.reason };
    }
    case 'timeline':
      return { icon: 'dot', tone: 'plain', title: `Timeline: ${event.name}`, ...valued(event.data) };
    case 'status':
      if (event.recordedCall) return { icon: 'fork', tone: 'wait', title: 'Recorded', said: event.text };
      return { icon: 'dot', tone: 'plain', title: event.text };
    case 'warning':
      return { icon: 'alert', tone: 'wait', title: 'Warning', said: event.message };
    case 'artifact':
    case 'reference': {
      const [icon, title] =
        event.type === 'artifact' ? (['file', event.name] as const) : (['link', event.title] as const);
      const gist = `${event.type}, ${count(event.content.length)} characters`;
      return { icon, tone: 'prompt', title, gist, more: () => <FileContent file={event} /> };
    }
    case 'forge':
      return { icon: 'spark', tone: event.problem ? 'fault' : 'model', ...forgeTelling(event) };
    case 'wait':
      return event.kind === 'approval'
        ? { icon: 'person', tone: 'wait', title: 'Approval needed', gist: event.action }
        : {
            icon: 'person',
            tone: 'wait',
            title: `Waits on a ${event.kind}`,
            said: event.kind === 'client' ? event.action : event.question,
          };
    case 'wait.end':
      return { icon: 'person', tone: 'wait', title: WAIT_ENDS[event.how] };
    case 'result': {
      const turns = event.iterations > 0 ? `${plural(event.iterations, 'turn')}, ` : '';
      const gist = `${event.reason}, ${turns}${count(event.usage.input + event.usage.output)} tokens${costOf(event.usage, ', ')}`;
      const more = event.output === undefined ? undefined : valued(event.output).more;
      const icon = event.status === 'completed' ? 'check' : 'stop';
      return { icon, tone: toneOf(event.status), title: event.status, gist, said: event.error?.message, more };
    }
    case 'guard': {
      const verdict = event.skipped
        ? 'was skipped'
        : event.verdict === 'continue'
          ? SENT_BACK[event.point]
          : VERDICTS[event.verdict];
      const tone = event.verdict === 'fail' ? 'fault' : 'guard';
      return {
        icon: 'shield',
        tone,
        title: `${event.name} ${verdict}`,
        gist: `guard, at ${event.point}`,
        said: event.reason ?? event.error?.message,
      };
    }
    case 'spin':
    case 'verification':
    case 'reflection':
    case 'perception':
    case 'compaction':
      return event.skipped
        ? {
            icon: 'shield',
            tone: 'plain',
            title: `The ${event.type} call failed, and the run went on`,
            said: event.error?.message,
          }
        : { icon: 'shield', tone: 'guard', ...verdictOf(event) };
    default:
      return undefined;
  }
}

const VERDICTS = { pass: 'passed', exit: 'gave the answer', fail: 'failed the run' };
const SENT_BACK = {
  input: 'gave advice',
  turn: 'gave advice',
  action: 'stopped the action',
  answer: 'refused the answer',
};

const WAIT_ENDS = {
  answered: 'Answered',
  approved: 'Approved',
  denied: 'Denied',
  timeout: 'No answer came in time',
  cancelled: 'The wait was cancelled',
};

function forgeTelling({ name, messages, reply, problem }: RunEventOf<'forge'>): Omit<Telling, 'icon' | 'tone'> {
  const parts = [...messages.map(partOf), { role: 'reply', text: reply }];
  const more = (): ReactNode => parts.map((part, index) => <MessagePart key={index} part={part} />);
  return { title: name, gist: problem ? 'forge call, failed' : 'forge call', more };
}

type Verdict = RunEventOf<'spin' | 'verification' | 'reflection' | 'perception' | 'compaction'>;

function verdictOf(event: Verdict): Pick<Telling, 'title' | 'gist' | 'said'> {
  switch (event.type) {
    case 'spin': {
      const title = event.stopped ? 'Spin: stopped' : event.spinning ? 'Spin warning' : 'No spin';
      const why = { repeat: 'the same step again', cycle: 'the same steps again', judged: 'judged by a model' };
      return { title, gist: why[event.kind], said: event.reason };
    }
    case 'verification': {
      const said = [event.reason, event.nextSteps].filter(Boolean).join('\n');
      return { title: event.met ? 'Goal met' : 'Goal not met yet', gist: 'verification', said };
    }
    case 'reflection':
      return { title: 'Reflection', gist: event.level, said: event.advice };
    case 'perception':
      return { title: 'Perception', gist: event.changed ? event.topics?.join(', ') : 'no change', said: event.summary };
    default:
      return {
        title: event.cleared ? 'Old results cleared' : 'History summarised',
        gist: plural(event.turns, 'turn'),
        said: event.summary,
      };
  }
}
