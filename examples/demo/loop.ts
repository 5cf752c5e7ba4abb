// The shipped loops, with one action added that needs a person's approval.
import { defineTool } from 'loopchart';
import { defaultLoop, logAnalyze } from 'loopchart/loops';
import * as v from 'valibot';

const blockAddress = defineTool({
  name: 'block_address',
  description: 'Block an address at the firewall.',
  params: v.object({ address: v.pipe(v.string(), v.ip()), hours: v.number() }),
  approval: true,
  execute({ address, hours }, { emit }) {
    emit.reference({ title: 'The firewall rule', content: `deny from ${address} for ${hours}h` });
    return `${address} would be blocked for ${hours} hours. This is a demo, so no firewall was touched.`;
  },
});

export const demoLoop = defaultLoop({
  loops: [logAnalyze.with({ actions: [...(logAnalyze.config.actions ?? []), blockAddress] })],
});
