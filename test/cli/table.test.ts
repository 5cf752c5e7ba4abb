import { expect, it } from 'vitest';
import { table } from '../../cli/terminal/table.js';
import { oneLine } from '../../cli/terminal/text.js';

it('aligns columns by their width in a terminal', () => {
  const rows = ['日志分析', 'e\u0301', '👩‍💻', '\x1b[2mlog\x1b[22m'].map((cell) => [cell, '|']);
  expect(
    table(rows)
      .split('\n')
      .map((line) => / +(?=\|)/.exec(line)[0].length),
  ).toEqual([2, 9, 8, 7]);
});

it('cuts a line by its width, between characters', () => {
  expect(['日志分析', '日志分', 'abcdef', 'abcdefg', 'abcd👩‍💻e'].map((text) => oneLine(text, 6))).toEqual([
    '日志…',
    '日志分',
    'abcdef',
    'abcde…',
    'abcd…',
  ]);
});
