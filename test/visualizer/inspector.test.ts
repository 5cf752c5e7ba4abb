import { createInspector } from '@statelyai/inspect';
import { chartOf, op } from 'loopchart';
import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import { action, loopWith, note, noting, start } from '../engine/harness.js';

const child = loopWith({ name: 'child', init: () => op.Fail('No luck.') });
const parent = loopWith({
  children: [child],
  actions: [
    note,
    action('delegate', () => op.Spawn({ loop: child, input: 'help' })),
    action('nap', () => op.Wait({ question: 'Awake?', timeoutMs: 1 })),
  ],
});

async function inspected(options) {
  const sent = [];
  const inspector = createInspector({ send: (event) => sent.push(JSON.parse(JSON.stringify(event))) }, options);
  const turns = [noting('private reply'), { action: 'delegate' }, { action: 'nap' }, { answer: 'private answer' }];
  const { run } = start(parent, turns, { input: 'private input', runtime: { inspect: inspector }, run: { id: 'a' } });
  expect((await run.result).status).toBe('completed');
  // The inspector sends each event from a timer of its own.
  await new Promise((resolve) => setTimeout(resolve, 5));
  return Object.assign(sent, { of: (type) => sent.filter((event) => event.type === `@xstate.${type}`) });
}

describe('an inspector of @statelyai/inspect', () => {
  it('gets a definition that it can draw, for the root and for a child', async () => {
    const actors = (await inspected()).of('actor');
    const [root, spawned] = ['a', 'a.1'].map((name) => actors.find((actor) => actor.name === name));
    expect(spawned.parentId).toBe(root.sessionId);
    for (const [{ definition }, chart] of [
      [root, chartOf(parent)],
      [spawned, chartOf(child)],
    ]) {
      // The inspector cuts what lies too deep.
      expect(definition).not.toMatch(/"\[(Object|Array|Circular)]"/);
      const { context: _context, output: _output, ...config } = JSON.parse(definition);
      const drawn = createMachine(config);
      expect([...drawn.idMap.keys()].sort()).toEqual([...chart.idMap.keys()].sort());
      expect(drawn.events.toSorted()).toEqual(chart.events.toSorted());
    }
  });

  it('gets an actor for each run, named by its id', async () => {
    expect((await inspected()).of('actor').map(({ name }) => name)).toEqual(['a', 'a.1']);
  });

  it('gets every op and action as an event, and every state as a snapshot', async () => {
    const sent = await inspected();
    const types = sent.of('event').map(({ event }) => event.type);
    expect(types.filter((type) => /^(op|action)\./.test(type)).join(' ')).toBe(
      'action.note op.Continue action.delegate op.Spawn op.Fail op.Continue ' +
        'action.nap op.Wait op.Continue action.directly_answer op.Exit',
    );
    const states = sent.of('snapshot').map(({ snapshot }) => snapshot.value?.turn ?? snapshot.value);
    const expected = 'init prompt llm verify handle delegating join waiting postIteration finalize failed completed';
    expect(states).toEqual(expect.arrayContaining(expected.split(' ')));
  });

  it("is sent prompts and replies, and each run's result even with sanitizeContext and sanitizeEvent", async () => {
    expect(JSON.stringify(await inspected())).toMatch(/private input.*private reply/);
    const sanitizing = { sanitizeContext: () => ({}), sanitizeEvent: ({ type }) => ({ type }) };
    expect(JSON.stringify(await inspected(sanitizing))).toContain('private answer');
  });

  it('is sent none of them with the `serialize` that the docs give', async () => {
    const sent = await inspected({
      serialize(event) {
        const bare = 'event' in event ? { ...event, event: { type: event.event.type } } : event;
        if (!('snapshot' in bare)) return bare;
        const { status, value } = Object(bare.snapshot);
        return { ...bare, snapshot: { status, value } };
      },
    });
    expect(JSON.stringify(sent)).not.toContain('private');
    expect(sent.of('snapshot').map(({ snapshot }) => snapshot.value)).toContainEqual({ turn: 'handle' });
  });
});
