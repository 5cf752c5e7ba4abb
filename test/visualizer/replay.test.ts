import { memoryStore, op } from 'loopchart';
import { describe, expect, it } from 'vitest';
import { getChart } from '../../machines/loop/chart.js';
import { readCheckpoints } from '../../src/store/steps.js';
import { drawnLoopGraph } from '../../visualizer/chart/loop-graph.js';
import { guardNote } from '../../visualizer/page/chart/guard-note.js';
import { trailOf } from '../../visualizer/page/chart/trail.js';
import { visibleJson } from '../../visualizer/page/format.js';
import { attemptsOf } from '../../visualizer/page/replay/attempts.js';
import { changesBetween } from '../../visualizer/page/replay/changes.js';
import { contextAt, Replay } from '../../visualizer/page/replay/replay.js';
import { markLines, sectionsOf } from '../../visualizer/page/replay/sections.js';
import { loopWith, noting, play } from '../engine/harness.js';

async function replayed(loop, turns, script) {
  const store = memoryStore();
  const { model } = await play(loop, turns, { script, runtime: { store }, run: { id: 'a' } });
  const { steps } = store.read('a');
  const replay = new Replay().append(steps);
  return { steps, replay, model, root: replay.actors.get('a') };
}

const answer = { answer: 'Done.' };
const notes = (count) => Array.from({ length: count }, (_, index) => noting(`fact ${index}`));

describe('a replay', () => {
  it("gives every step's context, of children side by side too", async () => {
    const child = loopWith({ name: 'child' });
    const both = ['x', 'y'].map((input) => ({ loop: child, input }));
    const parent = loopWith({ children: [child], init: () => op.Spawn(both) });
    const { steps, replay } = await replayed(parent, ({ purpose: { iteration } }) =>
      iteration < 20 ? noting(`fact ${iteration}`) : answer,
    );
    const contexts = [...readCheckpoints(steps.filter(({ cause }) => cause !== 'flush'))].map(({ context }) => context);
    expect(replay.frames.map(contextAt)).toEqual(contexts);
    expect(replay.actors.get('a').children.map(({ turns }) => turns.size)).toEqual([21, 21]);
  });

  it('keeps each attempt of a turn, with its reply and why it was rejected', async () => {
    const { root } = await replayed(loopWith(), ['nonsense', { action: 'fly' }, noting('x'), answer]);
    expect(attemptsOf(root.turns.get(1))).toMatchObject([
      { reply: { raw: { text: 'nonsense' } }, fault: { kind: 'bad_reply' }, accepted: false },
      { fault: { message: expect.stringContaining('no action "fly"') }, accepted: false },
      { fault: undefined, accepted: true },
    ]);
  });

  it('finds the arrows of every step, and counts visits up to the cursor', async () => {
    const { root } = await replayed(loopWith({ spin: true }), () => noting('same'));
    const drawing = drawnLoopGraph(getChart(root.latest.run.guards));
    const nameOf = (id) => drawing.states.find((state) => state.id === id).name;
    for (const { index, step, previous } of root.frames.slice(1)) {
      const { cause, arrows } = trailOf(drawing, root, index).last;
      expect([cause, nameOf(arrows[0].from), nameOf(arrows.at(-1).to)]).toEqual([
        step.cause,
        previous.step.phase,
        step.phase,
      ]);
    }
    const firstSpin = root.frames.find(({ step }) => step.phase === 'spin');
    expect(Object.fromEntries(trailOf(drawing, root, firstSpin.index).visits)).toMatchObject({
      llm: 3,
      'turn:due?': 4,
    });
    const notesOf = ['spin', 'limits', 'perception'].map((state) => guardNote(state, contextAt(firstSpin.next)));
    expect(notesOf).toEqual(['1/3 warnings', '4/100 turns', 'off']);
  });

  it('leaves a pause out of the clock, and shortens a wait', async () => {
    const [first] = (await replayed(loopWith(), [answer])).steps;
    const step = (at, phase, more) => ({ ...first, at, phase, delta: [], events: [], ...more });
    const steps = [{ ...first, at: 0 }, step(9_000, 'approval', { pausedMs: 7_000 }), step(900_000, 'handle')];
    expect(new Replay().append(steps).frames.map(({ clock }) => clock)).toEqual([0, 2_000, 2_500]);
  });
});

describe.each(['text', 'tools', 'schema'])("a prompt's sections under %s", (protocol) => {
  it('hold exactly what was sent, and say what changed', async () => {
    const loop = loopWith({ reactive: 'So far: {{ vars.facts.length }}' });
    const { root, model } = await replayed(loop, [...notes(2), answer], { protocol });
    const prompts = [1, 2, 3].map((turn) => attemptsOf(root.turns.get(turn))[0].prompt);
    for (const [index, prompt] of prompts.entries()) {
      const sections = sectionsOf(prompt).filter(({ name }) => name !== 'tools');
      expect(sections.flatMap(({ parts }) => parts.map(({ text }) => text)).join('\n\n')).toBe(model.prompts[index]);
      expect(sections.at(-1).parts[0].text.trim()).toBe(`So far: ${index}`);
    }
    const changed = sectionsOf(prompts[2], prompts[1]).filter((section) => section.changed);
    expect(changed.map(({ name, before }) => `${name} ${before.same}`)).toEqual(['history 2', 'tail 0']);
    expect(sectionsOf(prompts[1], prompts[0]).find(({ name }) => name === 'input').changed).toBe(false);
  });
});

describe('differences', () => {
  it('marks lines where they changed', () => {
    const shown = markLines('a\nb\nc\nd', 'a\nB\nc').map(({ text, mark = '' }) => `${mark} ${text}`.trim());
    expect(shown).toEqual(['a', 'removed b', 'added B', 'c', 'removed d']);
  });

  it('lists changed values by path', () => {
    expect(changesBetween({ list: [{ n: 1 }], gone: null }, { list: [{ n: 1 }, 2], constructor: 3 })).toEqual([
      { path: 'list[1]', after: 2 },
      { path: 'gone', before: null },
      { path: 'constructor', after: 3 },
    ]);
  });

  it('shows hidden characters in what is to be approved', () => {
    expect(visibleJson('a\u202eb\u{e0041}é')).toBe('"a\\u202eb\\udb40\\udc41é"');
  });
});
