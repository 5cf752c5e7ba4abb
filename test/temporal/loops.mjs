import { defineAction, defineLoop, op } from 'loopchart';

export const noGuards = { spin: false, verification: false, reflection: false };

export const action = (name, handle, config = {}) =>
  defineAction({ name, description: `Does ${name}.`, handle, ...config });

export const loopWith = (config) => defineLoop({ name: 'job', instruction: 'Work.', ...noGuards, ...config });

export const step = action('step', ({ iteration }) => op.Continue({ feedback: `Step ${iteration} is done.` }));

/** A script that any worker can go on with, since it reads the turn from the request. */
export const stepsThenAnswer =
  (steps) =>
  ({ purpose }) =>
    purpose.iteration <= steps ? { action: 'step' } : { answer: 'done' };

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const aborted = (signal) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
