import { Validator } from '@cfworker/json-schema';
import { ANSWER_NODE } from 'loopchart';
import { evaluate } from 'loopchart/testing';

/** Looser than the engine's own filter, so that it can catch what that one lets through. */
const MARKER_PART = /FINAL_ANSWER|USER_QUERY|RESULT_|<\||\|>/;

/** Runs one case, and counts what happened. */
export async function measure(model, loop, { passes, ...example }) {
  const counts = { firsts: 0, badFirsts: 0, replies: 0, cutOff: 0, held: 0, matched: 0 };
  // A task asks one question at a time, so a verdict is about the latest reply.
  let isRetry = false;
  let latestIsFirst = false;
  const watched = {
    ...model,
    async generate(request, onDelta) {
      let text = '';
      let stopped = false;
      const count = (finish) => {
        latestIsFirst = !isRetry;
        isRetry = false;
        counts.replies += 1;
        if (latestIsFirst) counts.firsts += 1;
        if (finish === 'length') counts.cutOff += 1;
        else if (request.schema) {
          counts.held += 1;
          if (matches(text, request.schema)) counts.matched += 1;
        }
      };
      latestIsFirst = false;
      const end = await model
        .generate(request, (delta) => {
          if (delta.type === 'text') text += delta.text;
          stopped = true;
          onDelta(delta);
          stopped = false;
        })
        .catch((error) => {
          // The engine cuts off a runaway reply by throwing from onDelta.
          if (stopped) count('length');
          throw error;
        });
      count(end.finish);
      return end;
    },
  };
  let result;
  let shown = '';
  const note = (event) => {
    if (event.type === 'result' && event.depth === 0) result = event;
    if (event.type === 'stream.delta' && event.nodeId === ANSWER_NODE) shown += event.text;
    const isRetried = event.type === 'retry' && event.kind === 'bad_reply';
    isRetry ||= isRetried;
    // A guard's forge call is rejected with no retry.
    if (!isRetried && !(event.type === 'forge' && event.problem)) return;
    if (latestIsFirst) counts.badFirsts += 1;
    latestIsFirst = false;
  };
  const { rows } = await evaluate({
    loop,
    model: watched,
    cases: [{ name: 'case', ...example }],
    scorers: { passed: (scored) => Boolean(passes(scored.result)) },
    watch: [() => ({ event: note })],
  });
  const [{ scores, usage, error }] = rows;
  const { status, reason, iterations: turns } = result;
  const isMarked = MARKER_PART.test(`${shown}\n${result.answer}`);
  const ending = isMarked ? 'its answer showed a marker' : (error ?? `${status}, ${reason}`);
  return { ...counts, ...usage, turns, reason, ending, passed: scores.passed === 1 && !isMarked };
}

/** The reply as the model wrote it, with none of the parser's mending. In strict mode, null stands for "left out". */
function matches(text, schema) {
  try {
    const forms = [JSON.parse(text), JSON.parse(text, withoutNullFields)];
    const validator = new Validator(structuredClone(schema), '2020-12');
    return forms.some((form) => validator.validate(form).valid);
  } catch (error) {
    if (error instanceof SyntaxError) return false;
    throw error;
  }
}

function withoutNullFields(_, value) {
  return Array.isArray(this) ? value : (value ?? undefined);
}

/** A Markdown table with a row for each protocol and task. */
export function table(rows) {
  const heads = [
    'Protocol',
    'Task',
    'Passed',
    'Valid first replies',
    'Cut off',
    'Match the schema',
    'Turns',
    'Tokens in',
    'Cached',
    'Tokens out',
  ];
  const lines = rows.map(({ protocol, task, runs }) => {
    const sum = (key) => runs.reduce((total, run) => total + Number(run[key]), 0);
    return [
      protocol,
      task,
      `${sum('passed')}/${runs.length}`,
      `${sum('firsts') - sum('badFirsts')}/${sum('firsts')}`,
      `${sum('cutOff')}/${sum('replies')}`,
      protocol === 'schema' ? `${sum('matched')}/${sum('held')}` : '',
      ...['turns', 'input', 'cached', 'output'].map((key) => sum(key).toLocaleString('en')),
    ];
  });
  return [heads, heads.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
