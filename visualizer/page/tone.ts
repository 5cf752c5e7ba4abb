// One colour for each kind of work, the same in the chart, the scrubber and the waterfall.
export type Tone = 'plain' | 'prompt' | 'model' | 'action' | 'child' | 'guard' | 'wait' | 'fault';

/** From the least remarkable to the most. */
export const TONES: readonly Tone[] = ['plain', 'prompt', 'action', 'model', 'child', 'guard', 'wait', 'fault'];

const BY_NAME: Readonly<Record<string, Tone>> = {
  start: 'plain',
  'due?': 'plain',
  stopping: 'plain',
  stopped: 'plain',
  cancelled: 'plain',
  steered: 'prompt',
  prompt: 'prompt',
  compact: 'prompt',
  verify: 'prompt',
  llm: 'model',
  summary: 'model',
  running: 'model',
  init: 'action',
  handle: 'action',
  parallel: 'action',
  applying: 'action',
  remember: 'action',
  deferred: 'action',
  postIteration: 'action',
  finalize: 'action',
  completed: 'action',
  delegating: 'child',
  join: 'child',
  approval: 'wait',
  gate: 'wait',
  waiting: 'wait',
  paused: 'wait',
  interrupted: 'fault',
  error: 'fault',
  active: 'model',
  done: 'action',
  retry: 'fault',
  failed: 'fault',
};

/** For a state, or for a run's status. Any other name is a guard's. */
export function toneOf(name: string): Tone {
  return Object.hasOwn(BY_NAME, name) ? (BY_NAME[name] as Tone) : 'guard';
}
