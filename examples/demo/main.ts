// `npm run demo`, or `npm run demo -- --no-open --port 4000`.

import { parseArgs } from 'node:util';
import { memoryStore } from 'loopchart';
import { visualize } from 'loopchart/visualizer';
import { createActor, toPromise } from 'xstate';
import { incidentMachine } from './incident.js';
import { demoLoop } from './loop.js';
import { paced } from './paced.js';
import { startRefund } from './refund.js';
import { demoModel } from './script.js';

const { values } = parseArgs({ options: { port: { type: 'string', default: '0' }, 'no-open': { type: 'boolean' } } });

const runtime = await visualize({
  model: paced(demoModel()),
  store: memoryStore(),
  port: Number(values.port),
  open: values['no-open'] ? false : undefined,
});
console.error(
  'The engine and the loops are real. The model is a script, so no key is needed.\n' +
    'The page shows an app\'s machine. Click "investigating" to open its loop, which stops to ask for your approval.',
);

const refund = startRefund(runtime, 'refund');
console.error(
  'In the run "support", the model tries a refund too early, and the flow refuses it. See it on the flow, and answer "Yes.":\n' +
    `${runtime.visualizer.url}#run=${refund.id}`,
);

const incident = createActor(incidentMachine(demoLoop, runtime, 'investigation'), {
  inspect: runtime.visualizer.inspect,
});
incident.start().send({ type: 'ALERT' });
await toPromise(incident);

// The turn that blocks the address again, with a shorter block. Its other calls get their recorded results.
const fork = await runtime.fork(demoLoop, 'investigation', {
  runId: 'investigation.2',
  turn: 5,
  reply: { action: 'block_address', params: { address: '203.0.113.45', hours: 1 } },
});
console.error(
  'A fork now tries a shorter block. That call is new, so it asks you again. Compare the two runs here:\n' +
    `${runtime.visualizer.url}#run=${fork.id}&against=investigation\nPress Ctrl-C when you have seen enough.`,
);
