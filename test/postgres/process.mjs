// Another server. It never closes its store, so it also shows that an idle one lets a process end.
import { once } from 'node:events';
import { createRuntime, defineLoop, defineTool } from 'loopchart';
import { postgresStore } from 'loopchart/postgres';
import { scriptedModel } from 'loopchart/testing';

const [url, id, kind] = process.argv.slice(2);
const store = postgresStore(url);
const pay = defineTool({
  name: 'pay',
  description: 'Pay.',
  approval: kind === 'waits',
  async execute() {
    if (kind !== 'hangs') return 'Paid.';
    process.send('paying');
    await once(process, 'message');
  },
});
const loop = defineLoop({ name: 'notes', instruction: 'Pay.', actions: [pay], verification: false });
process.send('ready');
await once(process, 'message');
const model = scriptedModel([{ action: 'pay' }, { answer: 'Done.' }]);
process.send((await createRuntime({ model, store }).run(loop, 'Pay.', { id, thread: id }).settled).status);
