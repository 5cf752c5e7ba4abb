import { describe, expect, it } from 'vitest';
import { compilePattern, patternProblem } from '../../../loops/shared/pattern.js';

describe('a pattern from a model', () => {
  it('finds where it matches', () => {
    expect(compilePattern('b+\\d').indexIn('aabb1')).toBe(2);
    expect(compilePattern('B').indexIn('ab')).toBe(-1);
    expect(compilePattern('B', { ignoreCase: true }).indexIn('ab')).toBe(1);
    expect(compilePattern('(a.', { literal: true }).indexIn('(ab (a.')).toBe(4);
  });

  it('ends on text that a backtracking engine would never finish', () => {
    expect(compilePattern('^(a+)+$').indexIn(`${'a'.repeat(10_000)}!`)).toBe(-1);
  });

  it.each([
    ['(', /not valid/],
    ['(a)\\1', /backreferences/],
    ['a'.repeat(1001), /longer than 1000/],
    ['.{900}.{900}', /too complex/],
  ])('is refused with the reason (%#)', (source, reason) => {
    expect(patternProblem(source)).toMatch(reason);
  });
});
