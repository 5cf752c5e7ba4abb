// `npm run demo`, or `npm run demo -- --no-open --port 4000`.
import { parseArgs } from 'node:util';
import { fileAttachment } from 'loopchart/node';
import { visualize } from 'loopchart/visualizer';
import { demoLoop } from './loop.js';
import { paced } from './paced.js';
import { demoModel } from './script.js';

const { values } = parseArgs({ options: { port: { type: 'string', default: '0' }, 'no-open': { type: 'boolean' } } });

const runtime = await visualize({
  model: paced(demoModel()),
  port: Number(values.port),
  open: values['no-open'] ? false : undefined,
});
console.error(
  'The engine and the loops are real. The model is a script, so no key is needed.\n' +
    'The run stops to ask for your approval in the page. Press Ctrl-C when you have seen enough.',
);

runtime.run(demoLoop, 'Was this server attacked? (A demo: the model is scripted.)', {
  attachments: [fileAttachment('examples/sample.log')],
});
