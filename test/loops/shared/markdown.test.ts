import fc from 'fast-check';
import { marked } from 'marked';
import { describe, expect, it } from 'vitest';
import { codeBlock, codeCell, codeSpan, inertMarkdown, inertText } from '../../../loops/shared/markdown.js';
import { liveParts } from './live-parts.js';

const fragments = [
  ...[
    '`',
    '``',
    '```',
    '~~~',
    '\\',
    '|',
    '\n',
    '\n\n',
    '\r',
    ' ',
    '    ',
    '\t',
    '> ',
    '- ',
    '1. ',
    '# ',
    '*',
    '_',
    'a',
  ],
  ...[
    '\n|-|-|\n',
    '\n---\n',
    '[',
    ']',
    '(',
    ')',
    '!',
    '<',
    '>',
    ':',
    '@',
    '&#27;',
    '\x1b[2J',
    '\x9b',
    '\u202e',
    '\u00a0',
  ],
  ...[
    '<img src=x>',
    '<!--',
    '[a](b)',
    '![a](b)',
    '[a]: b',
    'http://a.example',
    'www.a.example',
    'a@b.example',
    '<a:b>',
  ],
];
const hostile = fc.array(fc.constantFrom(...fragments), { maxLength: 16, size: 'max' }).map((parts) => parts.join(''));

describe('untrusted text in Markdown', () => {
  it('is live when nothing is done to it', () => {
    expect(liveParts('<b> [a](b) ![a](b) www.a.example \x1b')).toHaveLength(5);
  });

  it.each([
    ['inertMarkdown', inertMarkdown],
    ['inertText', inertText],
    ['inertText in a table', (text) => `| a | b |\n|-|-|\n| ${inertText(text)} | ${inertText(text)} |`],
    ['codeSpan', (text) => `a ${codeSpan(text)} b`],
    ['codeCell', (text) => `| a | b |\n|-|-|\n| ${codeCell(text)} | ${codeCell(text)} |`],
    ['codeBlock', codeBlock],
  ])('is never live after %s', (_, write) => {
    fc.assert(
      fc.property(hostile, (text) => void expect(liveParts(write(text))).toEqual([])),
      { seed: 1, numRuns: 5000 },
    );
  });

  it('keeps the structure of a report', () => {
    const report =
      '# Title\n\n- **High**: `<script>` in mod_jk\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```sh\n[a](b) <c>\n```';
    expect(inertMarkdown(report)).toBe(report);
  });

  it('shows an address as code, and a control character by its code', () => {
    expect(inertMarkdown('See (**http://a.example/x**). \x1b')).toBe('See (**`http://a.example/x`**). \\x1b');
  });

  it('shows plain text as it was written', () => {
    expect(marked.parse(inertText('# *a* _b_ c_d <e> &amp;'))).toBe('<p># *a* _b_ c_d &lt;e&gt; &amp;amp;</p>\n');
  });

  it('finds code in a quote, and across a line break', () => {
    expect(inertMarkdown('> ```js\n> a[0] < 1\n> ```')).toContain('```js\na[0] < 1\n```');
    expect(inertMarkdown('Use `a[0]\n< 1` here')).toBe('Use `a[0] < 1` here');
  });

  it('takes quotes nested without end as text', () => {
    expect(inertMarkdown(`${'>'.repeat(50_000)} <b>`)).toBe(`\\${'>'.repeat(50_000)} \\<b>`);
  });

  it('closes a fence that the model left open, so that what follows is not swallowed', () => {
    expect(inertMarkdown('```\ncode')).toBe('```\ncode\n```');
  });
});
