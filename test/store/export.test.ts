import { createRuntime, exportRun, memoryStore, parseRun, StoreError } from 'loopchart';
import { expect, test } from 'vitest';
import { attend, office, officeModel } from './office.js';

const store = memoryStore();
await attend(createRuntime({ model: officeModel(), store }).run(office, 'Text: é 😀 \u2028', { id: 'r' }));
const stored = store.read('r');
const text = exportRun(stored);

function edited(change) {
  const file = JSON.parse(text);
  change(file);
  return JSON.stringify(file);
}

test.each([
  ['as written', text],
  ['with a BOM and CRLF', `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['reformatted', JSON.stringify(JSON.parse(text), null, 2)],
])('an export reads back the same %s', (_, saved) => {
  expect(parseRun(saved)).toEqual(stored);
});

test.each(
  [
    ['', 'not an exported run'],
    ['null', 'not an exported run'],
    ['{"name": "package"}', 'not an exported run'],
    [text.slice(0, 5_000), 'cut off'],
    [edited((file) => file.version++), 'newer'],
    [edited((file) => delete file.summary.loop), 'summary.loop'],
    [edited((file) => file.steps.splice(0)), "doesn't start"],
    [edited((file) => file.steps.shift()), 'steps.0'],
    [edited((file) => file.steps[3].delta.push(['explode'])), 'steps.3.delta'],
    [edited((file) => file.steps[3].delta.push(['delete', ['vars']])), "steps.3's context.vars"],
    [edited((file) => file.steps[4].events.push(null)), 'steps.4.events'],
  ].map(([saved, message]) => [message, saved]),
)('anything else is refused: %s', (message, saved) => {
  expect(() => parseRun(saved)).toThrow(StoreError);
  expect(() => parseRun(saved)).toThrow(message);
});
