// A server that misbehaves on request. `stubborn` outlives its input and SIGTERM; `mute` never answers.
import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [mode, pidFile] = process.argv.slice(2);
writeFileSync(pidFile, String(process.pid));
if (mode !== 'plain') setInterval(() => {}, 1_000);
if (mode === 'stubborn') process.on('SIGTERM', () => {});

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'test', version: '1' },
  }),
  'tools/list': () => ({ tools: ['env', 'die'].map((name) => ({ name, inputSchema: { type: 'object' } })) }),
  'tools/call'({ name }) {
    if (name === 'die') process.exit(1);
    process.stderr.write('x'.repeat(500_000));
    return { content: [{ type: 'text', text: JSON.stringify(process.env) }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined && mode !== 'mute')
    console.log(JSON.stringify({ jsonrpc: '2.0', id, result: results[method](params) }));
}
