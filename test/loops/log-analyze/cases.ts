import { createRuntime } from 'loopchart';
import { expect } from 'vitest';
import { logAnalyze } from '../../../loops/log-analyze/index.js';
import { textAttachment } from '../../../loops/shared/text.js';
import { times } from './logs.js';

const ADDRESS = /\d{1,3}(?:\.\d{1,3}){3}/;

/** A text, or pieces: `{ repeat, text }` is that many copies, with `{{i}}` from 1 and `{{ss}}` from 01. */
const textOf = (log) =>
  [log]
    .flat()
    .flatMap((piece) =>
      typeof piece === 'string'
        ? piece
        : times(piece.repeat, (at) =>
            piece.text.replaceAll('{{i}}', at + 1).replaceAll('{{ss}}', String(at + 1).padStart(2, '0')),
          ),
    )
    .join('');

/** Runs the loop with no model on a case's files, and checks every key of its `expect`. */
export async function check({ files, expect: wanted }) {
  const attachments = Object.entries(files).map(([name, log]) => textAttachment(name, textOf(log)));
  const result = await createRuntime({}).run(logAnalyze, '', { attachments }).result;
  const { status, answer, vars } = result;
  const headings = answer.split('\n').filter((line) => line.startsWith('### '));
  const subjects = [...headings, ...vars.anomalies.map(({ explanation }) => explanation)].map(
    (text) => ADDRESS.exec(text)?.[0],
  );
  const holding = (text) => vars.anomalies.filter((each) => `${each.evidence}\n${each.explanation}`.includes(text));
  const prose = answer.replace(/^(`{3,}).*?^\1$/gms, '').split('\n');
  const shows = ([from, to]) => prose.some((line) => line.includes(from) && line.includes(to, line.indexOf(from) + 1));
  const isNamed = (text) => answer.includes(text) && (ADDRESS.test(text) ? subjects.includes(text) : holding(text)[0]);
  const checks = {
    high: () => vars.anomalies.some(({ severity }) => severity === 'high'),
    findings: () => vars.anomalies.length > 0,
    types: () => vars.anomalies.map(({ type }) => type),
    names: (texts) => texts.filter(isNamed),
    says: (texts) => texts.filter((text) => answer.includes(text)),
    neverBlames: (addresses) => addresses.filter((address) => !subjects.includes(address)),
    absent: (secrets) => secrets.filter((secret) => !JSON.stringify(result).includes(secret)),
    span: (span) => shows(span) && span,
    count: (counts) =>
      Object.fromEntries(
        Object.keys(counts).map((text) => [text, holding(text).reduce((sum, each) => sum + each.count, 0)]),
      ),
  };
  expect(status).toBe('completed');
  const found = Object.fromEntries(Object.entries(wanted).map(([key, value]) => [key, checks[key](value)]));
  expect(found, `${JSON.stringify(found)}\n${answer}`).toEqual(wanted);
}
