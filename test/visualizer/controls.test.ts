import { op } from 'loopchart';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { action, gate, loopWith, never, next, note, noting } from '../engine/harness.js';
import { patiently, phasesOf, started } from './client.js';

const answer = { answer: 'Done.' };

async function heldAt(seen, phase, id = 'a') {
  await expect.poll(() => [seen.control?.held, phasesOf(seen).at(-1)], patiently).toEqual([[id], phase]);
}

describe('controls', () => {
  it('breaks on a state before its work, steps a state at a time, and resumes', async () => {
    const { runtime, model, follow, command } = await started([noting('x'), answer], { breakOn: ['llm'] });
    const run = runtime.run(loopWith(), '', { id: 'a' });
    const seen = await follow('a');
    await heldAt(seen, 'llm');
    expect(model.requests).toHaveLength(0);

    await command({ type: 'step', id: 'a' });
    await heldAt(seen, 'verify');
    expect(model.requests).toHaveLength(1);
    expect(seen.steps.at(-1).pausedMs).toBeGreaterThan(0);

    await command({ type: 'break', on: 'llm', enabled: false });
    await command({ type: 'resume', id: 'a' });
    expect(await run.result).toMatchObject({ status: 'completed', vars: { facts: ['x'] } });
  });

  it('breaks on an action before its handler, and takes a steer meanwhile', async () => {
    const turns = [{ action: 'ping' }, noting('x'), answer];
    const { runtime, model, follow, command } = await started(turns, { breakOn: ['action.note'] });
    const run = runtime.run(loopWith(), '', { id: 'a' });
    const seen = await follow('a');
    await heldAt(seen, 'handle');
    expect(await command({ type: 'steer', id: 'a', text: 'Be brief.' })).toEqual({});
    expect(run.actor.getSnapshot().context).toMatchObject({ iteration: 2, vars: { facts: [] } });
    await command({ type: 'resume', id: 'a' });
    await run.result;
    expect(model.prompts.at(-1)).toContain('Be brief.');
  });

  it('pauses once the work under way is done', async () => {
    const [asked, replying] = [gate(), gate()];
    const { runtime, follow, command } = await started(async () => {
      asked.open();
      await replying.opened;
      return answer;
    });
    runtime.run(loopWith(), '', { id: 'a' });
    await asked.opened;
    await command({ type: 'pause', id: 'a' });
    replying.open();
    await heldAt(await follow('a'), 'verify');
  });

  it.each(['page', 'signal'])('lets a cancel from the %s through a paused child, and finalizes', async (from) => {
    const finalized = [];
    const finalize = ({ runId }) => void finalized.push(runId);
    const child = loopWith({ name: 'child', finalize });
    const parent = loopWith({ children: [child], init: () => op.Spawn({ loop: child, input: '' }), finalize });
    const { runtime, follow, command } = await started([], { breakOn: ['llm', 'finalize'] });
    const controller = new AbortController();
    const run = runtime.run(parent, '', { id: 'a', signal: controller.signal });
    await heldAt(await follow('a'), 'llm', 'a.1');
    if (from === 'page') await command({ type: 'cancel', id: 'a' });
    else controller.abort();
    expect((await run.result).status).toBe('cancelled');
    expect(finalized).toEqual(['a.1', 'a']);
  });

  it('lets a cancel through a pause in finalize', async () => {
    const { runtime, follow } = await started([answer], { breakOn: ['finalize'] });
    const run = runtime.run(loopWith(), '', { id: 'a' });
    await heldAt(await follow('a'), 'finalize');
    run.cancel();
    expect((await run.result).answer).toBe('Done.');
  });

  it("doesn't count a pause against a time budget, the parent's or the child's, and counts on after it", async () => {
    const hang = action('hang', () => never());
    const budget = { ms: 60_000 };
    const child = loopWith({ name: 'child', budget, actions: [hang] });
    const parent = loopWith({ budget, children: [child], init: () => op.Spawn({ loop: child, input: '' }) });
    const { runtime, command, model } = await started([{ action: 'hang' }], { breakOn: ['llm'] });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const run = runtime.run(parent, '');
    await next(run, ({ state }) => state === 'llm');
    await vi.advanceTimersByTimeAsync(100_000);
    const handling = next(run, ({ state }) => state === 'handle');
    expect(await command({ type: 'resume', id: run.id })).toEqual({});
    await handling;
    expect(model.requests).toHaveLength(1);
    await vi.advanceTimersByTimeAsync(100_000);
    expect((await run.result).reason).toBe('budget');
  });

  it('lets paused runs go on when it closes', async () => {
    const { runtime, follow, visualizer } = await started([noting('x'), answer], { breakOn: ['llm'] });
    const run = runtime.run(loopWith(), '', { id: 'a' });
    await heldAt(await follow('a'), 'llm');
    await visualizer.close();
    expect((await run.result).status).toBe('completed');
  });

  it('answers a question once, and denies an approval', async () => {
    const ask = action('ask', () => op.Wait({ question: 'Which?' }));
    const loop = loopWith({ actions: [ask, note.with({ approval: true })] });
    const { runtime, model, command } = await started([{ action: 'ask' }, noting('x'), answer]);
    const run = runtime.run(loop, '', { id: 'a' });
    const respond = (waitId, response) => command({ type: 'respond', id: 'a', waitId, response });

    const [question] = (await run.settled).waits;
    expect(await respond(question.waitId, { text: 'The blue one.' })).toEqual({});
    expect((await respond(question.waitId, { text: 'Again.' })).error).toContain('answered already');
    await respond((await run.settled).waits[0].waitId, { approved: false, reason: 'Not today.' });
    expect((await run.result).vars.facts).toEqual([]);
    expect(model.prompts.at(-1)).toMatch(/The blue one\..*Not today\./s);
  });
});
