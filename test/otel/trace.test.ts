import { AsyncLocalStorage } from 'node:async_hooks';
import { context, ROOT_CONTEXT, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { createRuntime, ModelError, memoryStore, op } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import { traceEvents, traceRuns } from 'loopchart/otel';
import { scriptedModel, startTestServer } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, onTestFinished, test } from 'vitest';
import { action, gate, loopWith, never, note, noting, start } from '../engine/harness.js';
import { chunk } from '../openai/serve.js';

const active = new AsyncLocalStorage();
context.setGlobalContextManager({
  active: () => active.getStore() ?? ROOT_CONTEXT,
  with: (value, work, self, ...args) => active.run(value, () => work.apply(self, args)),
  disable() {},
});

function collector() {
  const spans = [];
  const processor = { onStart: (span) => spans.push(span), onEnd() {}, async forceFlush() {}, async shutdown() {} };
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [processor] });
  const below = (id, indent) =>
    spans
      .filter((span) => span.parentSpanContext?.spanId === id)
      .flatMap((span) => [indent + span.name, ...below(span.spanContext().spanId, `${indent}  `)]);
  return {
    spans,
    tracerProvider,
    tracer: tracerProvider.getTracer('app'),
    tree: () => below(undefined, ''),
    named: (name) => spans.filter((span) => span.name === name),
    open: () => spans.filter((span) => !span.ended).map((span) => span.name),
    text: () => JSON.stringify(spans.map(({ name, attributes, events, status }) => [name, attributes, events, status])),
  };
}

function traced(loop, turns, { trace, otel = collector(), runtime, ...rest } = {}) {
  const watch = [traceRuns({ tracerProvider: otel.tracerProvider, ...trace })];
  return { ...otel, ...start(loop, turns, { ...rest, runtime: { ...runtime, watch } }) };
}

const twoTurns = [
  'invoke_agent notes',
  '  turn',
  '    chat scripted',
  '    execute_tool note',
  '  turn',
  '    chat scripted',
  '    execute_tool directly_answer',
];

test('a chat span names the server, and the model and id of its response', async () => {
  const reply = { id: 'chatcmpl-7', model: 'acme-2', ...chunk({ content: '{"@action": "finish"}' }, 'stop') };
  const server = await startTestServer([{ events: [reply] }]);
  onTestFinished(() => server.close());
  const { tracerProvider, named } = collector();
  const model = openaiModel({ model: 'alias', baseURL: server.baseURL });
  await createRuntime({ model, watch: [traceRuns({ tracerProvider })] }).run(loopWith(), 'Go.').result;
  expect(named('chat alias')[0].attributes).toMatchObject({
    'gen_ai.response.model': 'acme-2',
    'gen_ai.response.id': 'chatcmpl-7',
    'server.address': '127.0.0.1',
    'server.port': Number(new URL(server.baseURL).port),
  });
});

test('calls that run side by side each have a span, with their own work, result and children under it', async () => {
  const otel = collector();
  const second = gate();
  const side = (name, handle) => action(name, handle, { parallel: true });
  const actions = [
    side('slow', async ({ forge }) => {
      await second.opened;
      otel.tracer.startSpan('GET slow').end();
      await forge({ name: 'rate', prompt: 'Rate it.', output: v.object({}) });
      return op.Continue({ feedback: 'Slow.' });
    }),
    side('broken', () => {
      otel.tracer.startSpan('GET broken').end();
      second.open();
      throw new RangeError('No.');
    }),
    side('hand_on', () => op.Spawn({ loop: child, input: 'x' })),
  ];
  const child = loopWith({ name: 'child', init: () => op.Exit({ answer: 'ok' }) });
  const turns = [actions.map(({ name }) => ({ action: name })), { answer: 'done' }];
  const { run, tree, named, open } = traced(loopWith({ actions, children: [child] }), turns, {
    otel,
    trace: { captureContent: true },
    script: { protocol: 'tools', forge: { rate: {} } },
  });
  await run.result;
  expect(tree().slice(3, 10)).toEqual([
    '    execute_tool slow',
    '      GET slow',
    '      chat scripted',
    '    execute_tool broken',
    '      GET broken',
    '    execute_tool hand_on',
    '      invoke_agent child',
  ]);
  expect(named('execute_tool slow')[0].attributes['gen_ai.tool.call.result']).toBe('"Slow."');
  expect(named('execute_tool broken')[0].attributes['error.type']).toBe('RangeError');
  expect(open()).toEqual([]);
});

test('a run has spans for its turns, model calls and actions', async () => {
  const { run, tree, named, open } = traced(loopWith(), [noting('a'), { answer: 'done' }], {
    run: { id: 'r1', thread: 't1' },
    trace: { provider: 'acme' },
  });
  const { usage } = await run.result;
  expect(tree()).toEqual(twoTurns);
  expect(open()).toEqual([]);
  expect(named('invoke_agent notes')[0].attributes).toMatchObject({
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.agent.name': 'notes',
    'gen_ai.conversation.id': 't1',
    'gen_ai.usage.input_tokens': usage.input,
    'loopchart.run.id': 'r1',
    'loopchart.run.status': 'completed',
    'loopchart.run.iterations': 2,
  });
  const chats = named('chat scripted');
  expect(chats[0].kind).toBe(SpanKind.CLIENT);
  expect(chats[0].attributes).toMatchObject({
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'acme',
    'gen_ai.request.model': 'scripted',
    'gen_ai.response.finish_reasons': ['stop'],
  });
  expect(chats.reduce((sum, span) => sum + span.attributes['gen_ai.usage.output_tokens'], 0)).toBe(usage.output);
  expect(named('execute_tool note')[0].attributes).toMatchObject({
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': 'note',
    'loopchart.op': 'op.Continue',
  });
});

const secrets = ['input', 'param', 'prompt', 'reply', 'thrown', 'outage', 'answer'].map((word) => `secret-${word}`);

async function withSecrets(trace) {
  const judge = action('judge', async ({ forge }) => {
    await forge({ name: 'rate', prompt: 'secret-prompt', output: v.object({ says: v.string() }) });
    throw new Error('secret-thrown');
  });
  const outage = new ModelError('transient', 'secret-outage', { retryAfterMs: 0 });
  const turns = [outage, noting('secret-param'), { action: 'judge' }, { answer: 'secret-answer' }];
  const script = { forge: { rate: { says: 'secret-reply' } }, protocol: 'tools' };
  const started = traced(loopWith({ actions: [note, judge] }), turns, { input: 'secret-input', script, trace });
  expect((await started.run.result).answer).toBe('secret-answer');
  return started;
}

test('no content is recorded by default, not even in errors', async () => {
  const { text, named, tree } = await withSecrets();
  expect(text()).not.toContain('secret');
  expect(tree().join('\n')).toContain('    execute_tool judge\n      chat scripted');
  expect(named('execute_tool judge')[0].status.code).toBe(SpanStatusCode.ERROR);
  expect(named('chat scripted').map(({ attributes }) => attributes['error.type'])).toEqual([
    'ModelError',
    ...Array(4).fill(undefined),
  ]);
  expect(named('turn')[0].events.map((event) => event.name)).toEqual(['loopchart.retry']);
});

test('captureContent records it in the shapes of the conventions', async () => {
  const { text, named } = await withSecrets({ captureContent: true });
  for (const secret of secrets) expect(text()).toContain(secret);
  const [, first, second] = named('chat scripted').map((span) => span.attributes);
  expect(JSON.parse(first['gen_ai.output.messages'])).toMatchObject([
    { role: 'assistant', parts: [{ type: 'tool_call', name: 'note' }], finish_reason: 'stop' },
  ]);
  expect(JSON.parse(second['gen_ai.input.messages']).at(-1)).toMatchObject({
    role: 'tool',
    parts: [{ type: 'tool_call_response', response: 'Recorded secret-param.' }],
  });
  expect(named('execute_tool note')[0].attributes['gen_ai.tool.call.arguments']).toBe('{"text":"secret-param"}');
});

test('captured content has its secrets masked', async () => {
  const look = action('look', () => op.Continue({ feedback: { apiKey: 'CANARY0key' } }));
  const turns = [{ action: 'look' }, { answer: 'Send Authorization: Bearer CANARY0key' }];
  const { run, named } = traced(loopWith({ actions: [look] }), turns, { trace: { captureContent: true } });
  await run.result;
  const spans = [...named('execute_tool look'), ...named('chat scripted')].map((span) => span.attributes);
  expect(spans[0]['gen_ai.tool.call.result']).toBe('{"apiKey":"[hidden-1]"}');
  expect(JSON.stringify(spans)).not.toContain('CANARY');
});

test("a captured error's message has its secrets masked", async () => {
  const call = action('call', () => {
    throw new Error('Refused: Authorization: Bearer CANARY0key');
  });
  const turns = [{ action: 'call' }, { answer: 'It failed.' }];
  const { run, named } = traced(loopWith({ actions: [call] }), turns, { trace: { captureContent: true } });
  await run.result;
  expect(named('execute_tool call')[0].status.message).toBe('Refused: Authorization: Bearer [hidden-1]');
});

test("a run nests under its caller, a child under its action, and a handler's own spans under that", async () => {
  const otel = collector();
  const query = action('query', async () => {
    await Promise.resolve();
    otel.tracer.startSpan('SELECT').end();
    return op.Exit();
  });
  const child = loopWith({ name: 'child', actions: [query] });
  const { run } = otel.tracer.startActiveSpan('request', () =>
    traced(
      loopWith({ actions: [child.asAction()], postIteration: () => op.Exit() }),
      [{ action: 'child', params: { input: 'x' } }],
      {
        otel,
        script: { loops: { child: [{ action: 'query' }] } },
      },
    ),
  );
  await run.result;
  expect(otel.tree()).toEqual([
    'request',
    '  invoke_agent notes',
    '    turn',
    '      chat scripted',
    '      execute_tool child',
    '        invoke_agent child',
    '          turn',
    '            chat scripted',
    '            execute_tool query',
    '              SELECT',
  ]);
});

test.each([
  ['cancel', 'cancelled'],
  ['detach', 'detached'],
])("%s ends every span, a child's model call included", async (how, status) => {
  const asked = gate();
  const child = loopWith({ name: 'child' });
  const hang = () => {
    asked.open();
    return never();
  };
  const { run, open, named } = traced(
    loopWith({ actions: [child.asAction()] }),
    [{ action: 'child', params: { input: 'x' } }],
    { script: { loops: { child: hang } } },
  );
  await asked.opened;
  expect(open()).toHaveLength(6);
  run[how]();
  await run.result;
  expect(open()).toEqual([]);
  expect(named('chat scripted')[1].attributes['error.type']).toBe(status);
  for (const span of [...named('invoke_agent notes'), ...named('invoke_agent child')]) {
    expect(span.attributes['loopchart.run.status']).toBe(status);
    expect(span.status.code).toBe(SpanStatusCode.UNSET);
  }
});

test('a failed run is an error of the type of its reason', async () => {
  const { run, named } = traced(loopWith({ maxIterations: 1 }), [noting('a')]);
  await run.result;
  expect(named('invoke_agent notes')[0]).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { 'error.type': 'max_iterations' },
  });
});

const asking = loopWith({ actions: [action('ask', () => op.Wait({ question: 'Which?' }))] });

test('parking ends every span, and an answer starts new ones that link back', async () => {
  const { run, open, named } = traced(asking, [{ action: 'ask' }, { answer: 'done' }]);
  const { waits } = await run.settled;
  expect(open()).toEqual([]);
  run.respond(waits[0].waitId, { text: 'that' });
  await run.result;
  expect(open()).toEqual([]);
  const [before, after] = named('invoke_agent notes');
  expect([before, after].map((span) => span.attributes['loopchart.run.status'])).toEqual(['waiting', 'completed']);
  expect(after.links[0].context.spanId).toBe(before.spanContext().spanId);
  expect(named('execute_tool ask')).toHaveLength(2);
});

test('a run that another process wakes is traced from its action on', async () => {
  const store = memoryStore();
  const first = traced(asking, [{ action: 'ask' }], { runtime: { store } });
  const { waits } = await first.run.settled;
  first.run.detach();
  expect(first.named('invoke_agent notes')).toHaveLength(1);

  const { tracerProvider, tree, open } = collector();
  const model = scriptedModel([{ answer: 'done' }]);
  const runtime = createRuntime({ model, store, watch: [traceRuns({ tracerProvider })] });
  await (await runtime.respond(asking, first.run.id, waits[0].waitId, { text: 'that' })).result;
  expect(tree()).toEqual(['invoke_agent notes', '  turn', '    execute_tool ask', ...twoTurns.slice(4)]);
  expect(open()).toEqual([]);
});

test('events alone give the same spans, and unsubscribing ends them', async () => {
  const whole = collector();
  const { run } = start(loopWith(), [noting('a'), { answer: 'done' }]);
  traceEvents(run.events$, { tracerProvider: whole.tracerProvider });
  await run.result;
  expect(whole.tree()).toEqual(twoTurns);

  const left = collector();
  const waiting = start(asking, [{ action: 'ask' }]).run;
  const subscription = traceEvents(waiting.events$, { tracerProvider: left.tracerProvider });
  await waiting.settled;
  expect(left.open()).toHaveLength(3);
  subscription.unsubscribe();
  expect(left.open()).toEqual([]);
});

test('an unknown option is refused', () => {
  expect(() => traceRuns({ content: true })).toThrow(/unknown option "content".*captureContent/);
});

test("a request's span names the model's own provider, also when it is cancelled", async () => {
  const asked = gate();
  const scripted = scriptedModel([noting('a'), () => asked.open() ?? never()]);
  const { run, named } = traced(loopWith(), [], { runtime: { model: { ...scripted, provider: 'anthropic' } } });
  await asked.opened;
  run.cancel();
  await run.result;
  const providers = named('chat scripted').map(({ attributes }) => attributes['gen_ai.provider.name']);
  expect(providers).toEqual(['anthropic', 'anthropic']);
});
