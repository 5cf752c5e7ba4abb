import { memoryStore } from 'loopchart';
import { expect, onTestFinished, test, vi } from 'vitest';
import { StoredList } from '../../visualizer/live/stored-list.js';

test('a long list has new runs at once, and is read whole only when that is due', async () => {
  const store = memoryStore();
  const add = (id) => store.append(0, { runId: id, delta: [], events: [] }, { id, status: 'completed' });
  for (let index = 0; index < 300; index++) add(`r${index}`);
  let now = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => ++now);
  onTestFinished(() => clock.mockRestore());
  const list = new StoredList(store);
  const readIds = async () => (await list.read()).map(({ id }) => id);
  const storedIds = () => store.list().map(({ id }) => id);

  expect(await list.read()).toBe(await list.read());
  add('new');
  store.remove('r290');
  expect(await readIds()).toEqual(storedIds());

  store.remove('r5');
  expect(await readIds()).toContain('r5');
  now += 1_000;
  expect(await readIds()).toEqual(storedIds());

  for (let index = 0; index < 150; index++) add(`more${index}`);
  expect(await readIds()).toEqual(storedIds());
});
