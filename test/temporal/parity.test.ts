import { createRuntime, defineLoop, ModelError, op, RespondError } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { allEvents, executionsOf, payloadsOf, serve } from './cluster.js';
import { action, noGuards } from './loops.mjs';

const says = { type: 'object', properties: { says: { type: 'string' } }, required: ['says'] };

const clerk = defineLoop({
  name: 'clerk',
  instruction: 'Pay.',
  ...noGuards,
  actions: [
    action('look', ({ input }) => op.Continue({ feedback: `Looked at ${input}.` })),
    action('pay', ({ deps, input }) => op.Exit({ answer: `${deps.user} paid ${input}` }), { approval: true }),
  ],
});

const office = defineLoop({
  name: 'office',
  instruction: 'Run the office.',
  reactive: 'Seen: {{ vars.seen }}. Last: {{ feedback }}',
  vars: { seen: [], draft: 'none' },
  children: [clerk],
  spin: false,
  verification: { every: 3 },
  init: ({ attachments }) => op.Continue({ timeline: { files: attachments.map(({ name }) => name) } }),
  actions: [
    action('rate', async ({ forge, emit }) => {
      emit.status('Rating.');
      return op.Continue({ feedback: await forge({ name: 'rate', prompt: 'Rate it.', output: says }) });
    }),
    action('crash', () => Promise.reject(new Error('No luck.'))),
    action('ask', () => op.Wait({ question: 'Which?' })),
    action('hire', () => op.Spawn(['rent', 'tax'].map((input) => ({ loop: clerk, input })))),
  ],
  postIteration: ({ vars, last }) => op.Continue({ vars: { seen: [...vars.seen, last.name] } }),
  finalize: ({ outcome, timeline }) => op.Exit({ answer: `${outcome.answer} (${timeline.length})` }),
});

const script = (protocol) =>
  scriptedModel(
    [
      new ModelError('transient', 'Busy.', { retryAfterMs: 10 }),
      { action: 'rate', thought: 'First, a rating.' },
      { action: 'unheard_of' },
      { action: 'crash' },
      { action: 'ask' },
      { action: 'hire' },
      { answer: 'All done.' },
    ],
    {
      protocol,
      loops: { clerk: ({ purpose }) => ({ action: purpose.iteration < 3 ? 'look' : 'pay' }) },
      forge: { rate: { says: 'good' }, reflect: { advice: 'Ask.' }, verify_goal: { met: false, reason: 'Not yet.' } },
    },
  );

const deps = { user: 'ann', key: 'sk-never-in-history' };
const attachments = [{ name: 'ledger.csv', open: () => new Blob(['']).stream() }];

/** Denies the second clerk once. */
async function attend(run) {
  for (let denied = false; ; ) {
    const settled = await run.settled;
    if (settled.status !== 'waiting') return settled;
    const { waitId, kind, runId } = settled.waits.toSorted((a, b) => a.runId.localeCompare(b.runId))[0];
    const approved = denied || !runId.endsWith('.2');
    denied ||= !approved;
    const answer = op.Continue({ feedback: new Set(['that']), vars: { draft: undefined } });
    await run.respond(waitId, kind === 'approval' ? { approved, reason: 'Asked.' } : answer);
  }
}

/** Without what is random or timed. Children run side by side, so each run's events are taken apart. */
function comparable(events, model, id) {
  const steady = (value) =>
    JSON.stringify(value)
      .replaceAll(id, 'ID')
      .replace(/_[a-z0-9]{8}\|>/g, '_NONCE|>');
  const byRun = {};
  for (const { seq, at, ms, firstTokenMs, delayMs, streamId, ...event } of events) {
    byRun[steady(event.runId)] ??= [];
    const list = byRun[steady(event.runId)];
    if (event.type === 'stream.delta' && list.at(-1).type === 'stream.delta') list.at(-1).text += event.text;
    else list.push(JSON.parse(steady(event)));
  }
  return { byRun, requests: model.requests.map(({ messages, tools }) => steady({ messages, tools })).sort() };
}

test.each([
  ['in one execution', 'text', undefined],
  ['continuing as new at every chance', 'tools', 1],
])('a run gives the prompts, events and result that it gives in a process, %s', async (_, protocol, historyLength) => {
  const localModel = script(protocol);
  const local = createRuntime({ model: localModel }).run(office, 'Get to work.', { id: 'local', deps, attachments });
  const [localEvents, localResult] = await Promise.all([allEvents(local), attend(local)]);
  expect(localResult).toMatchObject({ status: 'completed', answer: 'All done. (1)', iterations: 5 });

  const model = Object.assign(script(protocol), { apiKey: deps.key });
  const worker = {
    loops: [office],
    model,
    deps: ({ meta }) => ({ ...deps, user: meta.user }),
    attachments: () => attachments,
  };
  const run = await (await serve(worker, { historyLength })).start(office, 'Get to work.', { meta: { user: 'ann' } });
  const [events, result] = await Promise.all([allEvents(run), attend(run)]);

  expect(result).toEqual({ ...localResult, runId: run.id });
  expect(comparable(events, model, run.id)).toEqual(comparable(localEvents, localModel, 'local'));
  expect(events.map(({ seq }) => seq)).toEqual([...events.keys()]);
  expect(await allEvents(run)).toEqual(events);
  expect(await allEvents({ events$: run.eventsFrom(40) })).toEqual(events.slice(40));

  const executions = await executionsOf(run.id);
  if (historyLength) expect(executions.length).toBeGreaterThan(8);
  else expect(executions).toHaveLength(1);
  const history = Buffer.concat(payloadsOf(executions)).toString();
  expect(history).toContain('ann paid rent');
  expect(history).not.toContain(deps.key);
});

test('a wrong, unknown or second answer is refused, from any client', async () => {
  const model = scriptedModel([{ action: 'pay' }]);
  const runtime = await serve({ loops: [clerk], model, deps: () => deps });
  const { id } = await runtime.start(clerk, 'rent');
  const run = await runtime.get(clerk, id);
  const { waits } = await run.settled;
  expect(await run.waits()).toEqual([expect.objectContaining({ kind: 'approval', action: 'pay', runId: id })]);
  const [{ waitId }] = waits;

  await expect(run.respond(waitId, { text: 'yes' })).rejects.toThrow(/is an approval/);
  await expect(run.respond('nope', { approved: true })).rejects.toThrow(RespondError);
  await expect(run.respond(waitId, op.Continue({ vars: { at: new Date() } }))).rejects.toThrow(/vars.at is a Date/);
  const both = await Promise.allSettled([1, 2].map(() => run.respond(waitId, { approved: true })));
  expect(both.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  expect(await run.result).toMatchObject({ status: 'completed', answer: 'ann paid rent' });

  await expect(run.respond(waitId, { approved: true })).rejects.toThrow(RespondError);
  expect(await run.steer('Too late.')).toBe(false);
  await run.cancel();
  await expect(runtime.get(office, id)).rejects.toThrow(/no run of the loop "office"/);
  await expect(runtime.start(clerk, 'rent', { id })).rejects.toThrow(/already started/);
});
