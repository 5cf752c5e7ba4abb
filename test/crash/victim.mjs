// One life of a run: starts it or resumes it, answers its waits, and notes in `diary` what it did and was promised.
import { appendFileSync, writeSync } from 'node:fs';
import { createRuntime } from 'loopchart';
import { sqliteStore } from 'loopchart/sqlite';
import { greeter, model, parent } from './workload.mjs';

const [path, diary, sabotage] = process.argv.slice(2);
const note = (entry) => appendFileSync(diary, `${JSON.stringify(entry)}\n`);
const tick = () => writeSync(1, '.');

tick();
const file = sqliteStore(path);
const unwritten = [];
const store = {
  ...file,
  append(...step) {
    if (step[2].id !== 'root') return file.append(...step);
    for (const _ of [...step[3].preceding, step[1]]) tick();
    unwritten.push(step);
    // A store that says "committed" too early, to show that the checks can fail.
    const held = sabotage === 'lazy' && step[1].cause !== 'flush' ? 8 : 0;
    while (unwritten.length > held) file.append(...unwritten.shift());
    note({ kind: 'committed', index: step[0] });
  },
};

const runtime = createRuntime({ model, store });
const deps = { note };
const greeting = file.read('hello')
  ? await runtime.resume(greeter, 'hello')
  : runtime.run(greeter, 'Hello.', { id: 'hello', thread: 'chat' });
await greeting.result;
let run = file.read('root')
  ? await runtime.resume(parent, 'root', { deps })
  : runtime.run(parent, 'root', { id: 'root', thread: 'chat', deps });
let settled = await run.settled;
while (settled.status === 'waiting') {
  const [{ runId, waitId, kind }] = settled.waits;
  note({ kind: 'asked', stepId: waitId });
  run = await runtime.respond(parent, runId, waitId, kind === 'approval' ? { approved: true } : { text: 'Yes.' }, {
    deps,
  });
  settled = await run.settled;
}
note({ kind: 'result', result: settled });
