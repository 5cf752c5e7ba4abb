// A user's program. It is compiled and run beside the installed package, and prints what each entry point did.
import { connectRun, createRuntime, defineAction, defineLoop, op, serveRun } from 'loopchart';
import { aiSdkModel } from 'loopchart/ai-sdk';
import { logAnalyze } from 'loopchart/loops';
import { connectMcpServers } from 'loopchart/mcp';
import { fileAttachment } from 'loopchart/node';
import { openaiModel } from 'loopchart/openai';
import { traceRuns } from 'loopchart/otel';
import { postgresStore } from 'loopchart/postgres';
import { useLoop } from 'loopchart/react';
import { createHandler } from 'loopchart/server';
import { sqliteStore } from 'loopchart/sqlite';
import type * as temporal from 'loopchart/temporal';
import type * as workflow from 'loopchart/temporal/workflow';
import { startTestServer } from 'loopchart/testing';
import { chartAsMermaid } from 'loopchart/visualizer';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import * as v from 'valibot';

// Temporal's SDK is too large to install here, so these are only compiled. `npm run test:temporal` runs them.
export type Temporal = [typeof temporal.createTemporalRuntime, typeof workflow];

// It connects on first use, so no server is needed here. `npm run test:postgres` has one.
await postgresStore('postgres://127.0.0.1/unused').close();

const notes = defineLoop({
  name: 'notes',
  instruction: 'Record each fact in {{ input }}, then answer.',
  vars: { facts: [] as string[] },
  actions: [
    defineAction({
      name: 'note',
      description: 'Record one fact.',
      params: v.object({ text: v.string() }),
      handle: ({ params, vars }) => op.Continue({ vars: { facts: [...vars.facts, params.text] } }),
    }),
  ],
});

const server = await startTestServer([{ action: 'note', params: { text: 'a fact' } }, { answer: 'Noted.' }]);
const store = sqliteStore('runs.db');
const model = openaiModel({ model: 'test', baseURL: server.baseURL, apiKey: 'none' });
const runtime = createRuntime({ model, store, watch: [traceRuns()] });
const handle = createHandler({ runtime, loops: [notes], authenticate: () => undefined });
if ((await handle(new Request('http://127.0.0.1/threads'))).status !== 401)
  throw new Error('The handler let a stranger in.');
const run = runtime.run(notes, 'some text');
const served = serveRun(run, { expose: { vars: ['facts'] } });
const remote = connectRun('http://127.0.0.1/', { fetch: (url, init) => served.handle(new Request(url, init)) });
const { vars } = await run.result;
// @ts-expect-error: the types must not have decayed to `any` on their way into the package
vars.facts satisfies number[];

function Facts(): string {
  const { status, vars, start } = useLoop((text: string) => runtime.run(notes, text));
  // @ts-expect-error: nor these
  vars?.facts satisfies number[] | undefined;
  start satisfies (text: string) => void;
  return status;
}

const log = await createRuntime().run(logAnalyze, '', { attachments: [fileAttachment('sample.log')] }).result;

// A provider's model, spelled out: the adapter needs none of the AI SDK's packages.
const parts = [
  { type: 'text-delta', id: '1', delta: 'Hello.' },
  { type: 'finish', finishReason: { unified: 'stop' } },
];
const provided = aiSdkModel({
  specificationVersion: 'v3',
  provider: 'test',
  modelId: 'test',
  doStream: async () => ({
    stream: new ReadableStream({
      start(controller) {
        for (const part of parts) controller.enqueue(part);
        controller.close();
      },
    }),
  }),
});
const greeted = await createRuntime({ model: provided }).run(notes, 'Hi.').result;

const mcp = await connectMcpServers({ mcpServers: {} });

console.log(
  JSON.stringify({
    facts: vars.facts,
    remote: (await remote.result).answer,
    stored: (await store.read(run.id))?.summary.status,
    log: log.status,
    provided: greeted.answer,
    mcp: mcp.actions,
    react: renderToString(createElement(Facts)),
    chart: chartAsMermaid().includes('finalize'),
  }),
);
await Promise.all([server.close(), mcp.close(), store.close()]);
