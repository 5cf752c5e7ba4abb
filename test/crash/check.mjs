// What must hold of a run, however often it was killed. It reads the steps by itself, with none of the store's code.
import { isDeepStrictEqual } from 'node:util';
import { BESIDE, ITEMS } from './workload.mjs';

/** The step that each run has reached. */
function reachedIn(steps) {
  return new Map(numbered(steps).map(({ runId, number }) => [runId, number]));
}

function numbered(steps) {
  return steps.flatMap(({ runId, phase, delta }) =>
    delta.flatMap(([, path, number]) => (path.length === 1 && path[0] === 'step' ? { runId, phase, number } : [])),
  );
}

/** A wait's id names the step that asked for it. The question's guards may come between that and the step that waits. */
function stepOfWait(steps, id, asker) {
  const isWait = ({ runId, phase, number }) =>
    runId === id && number > asker && ['approval', 'waiting'].includes(phase);
  return numbered(steps).find(isWait)?.number ?? Number.POSITIVE_INFINITY;
}

function endedBeside(steps) {
  const events = steps.flatMap((step) => step.events);
  const ended = events.filter(({ type }) => type === 'call.end').map(({ callId }) => callId);
  return events.flatMap(({ type, callId, params }) =>
    type === 'action' && ended.includes(callId) ? `root/${params.item}` : [],
  );
}

/** `lives` has, for each process in turn, its diary and the steps that were stored once it was gone. Gives the faults. */
export function check(lives) {
  const faults = [];
  let before = [];
  for (const { diary, steps } of lives) {
    if (!isDeepStrictEqual(steps.slice(0, before.length), before)) faults.push('lost: stored steps changed');
    const reached = reachedIn(before);
    for (const { kind, index, stepId, item } of diary) {
      if (kind === 'committed' && index >= steps.length) faults.push(`lost: step ${index} was committed, and is gone`);
      if (!stepId) continue;
      // A call beside others keeps the step at which it was admitted, so only its stored end tells that it had finished.
      if (BESIDE.includes(item)) {
        if (endedBeside(before).includes(item)) faults.push(`twice: ${item} had finished`);
        continue;
      }
      const [runId, step] = stepId.split(':');
      if ((kind === 'asked' ? stepOfWait(before, runId, Number(step)) : Number(step)) < (reached.get(runId) ?? 0))
        faults.push(`twice: ${stepId} (${kind}) had finished`);
    }
    before = steps;
  }
  return [
    ...faults,
    ...checkEnd(
      lives.flatMap(({ diary }) => diary),
      before,
    ),
  ];
}

function checkEnd(diary, steps) {
  const { result } = diary.findLast(({ kind }) => kind === 'result') ?? {};
  if (result?.status !== 'completed' || result.error) return [`result: ${JSON.stringify(result)}`];
  const faults = [];
  const cutOff = cutOffItems(steps);
  if (
    !isDeepStrictEqual(
      result.vars.done,
      ITEMS.filter((item) => !cutOff.includes(item)),
    )
  )
    faults.push(`result: it lists ${result.vars.done}`);
  for (const item of ITEMS) {
    const effects = diary.filter((entry) => entry.item === item);
    if (effects.length === 0 && !cutOff.includes(item)) faults.push(`lost: ${item} never happened`);
    if (effects.filter(({ kind }) => kind === 'once').length > 1) faults.push(`twice: ${item} happened again`);
    if (new Set(effects.map(({ stepId }) => stepId)).size > 1) faults.push(`twice: ${item} has two step ids`);
  }
  for (const item of cutOff) if (/page|sum/.test(item)) faults.push(`lost: ${item} is idempotent, and was given up`);
  const granted = steps.filter(({ cause }) => cause === 'approval.granted').map(({ runId }) => runId);
  if (granted.toSorted().join() !== 'root,root.1,root.2,root.3') faults.push(`approvals: granted for ${granted}`);
  return faults;
}

/** `entries` are the thread's once each process was gone. They must say what the steps say, no more and no less. */
export function checkThread(lives) {
  const faults = [];
  let before = [];
  for (const { steps, entries } of lives) {
    if (!isDeepStrictEqual(entries.slice(0, before.length), before)) faults.push('thread: stored entries changed');
    before = entries;
    const own = entries.filter(({ runId }) => runId === 'root');
    const stepsThat = (test) => steps.filter((step) => step.cause !== 'flush' && test(step)).length;
    const finished = own.flatMap(({ by, calls = [] }) =>
      calls.flatMap(({ id, args, status }) => (args?.item && ['done', 'failed'].includes(status) ? `${by} ${id}` : [])),
    );
    const waits = own.filter(({ kind }) => kind === 'wait').map(({ wait }) => wait.waitId);
    const counts = {
      messages: [own.filter(({ kind }) => kind === 'message').length, Math.min(1, steps.length)],
      endings: [
        own.filter(({ result }) => result?.runId === 'root' && result.status === 'completed').length,
        Math.min(
          1,
          stepsThat(({ runId, phase }) => runId === 'root' && phase === 'completed'),
        ),
      ],
      'finished actions': [new Set(finished).size, finishedItems(steps)],
      waits: [waits.length, new Set(waits).size],
    };
    for (const [what, [told, real]] of Object.entries(counts))
      if (told !== real) faults.push(`thread: it has ${told} ${what}, and the run ${real}`);
  }
  return faults;
}

/** How many handlers that were given an item have ended, or were given up. */
function finishedItems(steps) {
  const atWork = new Set();
  return steps
    .flatMap(({ events }) => events)
    .filter(({ type, runId, callId, params }) => {
      if (type === 'action' && params.item) atWork.add(`${runId} ${callId}`);
      return ['op', 'action.failed', 'call.end'].includes(type) && atWork.delete(`${runId} ${callId}`);
    }).length;
}

/** The items whose handler was cut off, so that the model was told that the outcome is unknown. */
export function cutOffItems(steps) {
  const inputs = new Map();
  const items = new Map();
  return steps
    .flatMap(({ events }) => events)
    .flatMap(({ type, runId, callId, input, params, error }) => {
      if (type === 'run.start') inputs.set(runId, input);
      if (type === 'action') items.set(`${runId} ${callId}`, `${inputs.get(runId)}/${params.item}`);
      return type === 'action.failed' && error.name === 'InterruptedError' ? items.get(`${runId} ${callId}`) : [];
    });
}
