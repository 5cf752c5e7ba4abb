// One colour for each kind of work, the same in the chart, the scrubber and the waterfall.
export type Tone = 'plain' | 'prompt' | 'model' | 'action' | 'child' | 'guard' | 'wait' | 'fault';

/** From the least remarkable to the most. */
export const TONES: readonly Tone[] = ['plain', 'prompt', 'action', 'model', 'child', 'guard', 'wait', 'fault'];

const BY_NAME: Readonly<Record<string, Tone>> = {
  prompt: 'prompt',
  compact: 'prompt',
  verify: 'prompt',
  llm: 'model',
  running: 'model',
  init: 'action',
  handle: 'action',
  postIteration: 'action',
  finalize: 'action',
  completed: 'action',
  delegating: 'child',
  join: 'child',
  guards: 'guard',
  spin: 'guard',
  reflection: 'guard',
  verification: 'guard',
  perception: 'guard',
  limits: 'guard',
  approval: 'wait',
  waiting: 'wait',
  paused: 'wait',
  interrupted: 'fault',
  error: 'fault',
  active: 'model',
  done: 'action',
  retry: 'fault',
  failed: 'fault',
};

/** For a state, or for a run's status. */
export function toneOf(name: string): Tone {
  return BY_NAME[name] ?? 'plain';
}
