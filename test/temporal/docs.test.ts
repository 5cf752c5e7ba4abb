import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { compile, needsTemporal, samples } from '../docs/samples.js';

test("the docs' samples compile against the real SDK", () => {
  const chosen = samples.filter(needsTemporal);
  expect(chosen.length).toBeGreaterThan(0);
  expect(compile(chosen, fileURLToPath(new URL('.', import.meta.url)))).toBe('');
});
