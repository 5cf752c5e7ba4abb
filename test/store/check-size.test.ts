import { expect, test } from 'vitest';
import { checkSize } from '../../src/store/check-size.js';

test('the size that an export may have grows with the heap', () => {
  const large = `[${'"twenty characters",'.repeat(6_000_000)}0]`;
  expect(() => checkSize(large, 512e6)).toThrow('more than 102 MB');
  expect(() => checkSize(large, 2e9)).not.toThrow();
});
