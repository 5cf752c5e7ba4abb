// The fixtures' logs are shaped on real formats, and model-labelled.
import { readFileSync } from 'node:fs';
import { it } from 'vitest';
import { parse } from 'yaml';
import { check } from './cases.js';

const fixture = (name) => readFileSync(new URL(`../../fixtures/${name}`, import.meta.url), 'utf8');

const reported = fixture('logs.jsonl').trim().split('\n');
it.each(reported.map((line) => JSON.parse(line)))('$kind: $id', check);

const { cases } = parse(fixture('log-formats.yaml'), { merge: true, maxAliasCount: -1 });
it.each(Object.entries(cases))('reads %s', (_, { head = '', burst, log, expect }) =>
  check({ files: { 'a.log': log ?? [head, { repeat: 12, text: `${burst}\n` }] }, expect }),
);
