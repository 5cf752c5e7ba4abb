import { checkConfig, either, is, oneOf, type Rule } from './checks.js';
import { frozenCopy } from './json/copy.js';
import type { Op } from './op.js';

const extras = {
  type: is.text,
  vars: is.object,
  timeline: either(is.object, is.list),
  feedback: is.anything,
  shown: is.anything,
  send: either(is.object, is.list),
  files: is.list,
};
const ending = { ...extras, answer: is.text, output: is.anything, note: is.text };
const delay: Rule = [(value) => Number.isFinite(value) && (value as number) >= 0, 'milliseconds'];

const rules: Readonly<Record<Op['type'], Record<string, Rule>>> = {
  'op.Continue': {
    ...extras,
    only: is.names,
    without: is.names,
    load: is.names,
    reflect: oneOf('standard', 'deep', 'critical'),
    verify: is.flag,
  },
  'op.Exit': ending,
  'op.Fail': { ...ending, error: is.anything, diagnostic: is.flag },
  'op.Spawn': { ...extras, children: is.list },
  'op.Wait': { ...extras, question: is.text, job: is.anything, timeoutMs: delay },
};

const childRules = {
  loop: either(is.text, is.object),
  input: is.anything,
  vars: is.object,
  options: is.object,
  handoff: is.flag,
};

const fileRules = { name: is.text, mediaType: is.text, base64: is.text };

const everyOp = Object.keys(rules) as Op['type'][];

/** Throws unless `value` is a well-formed op of an allowed type, whose vars JSON can hold. */
export function checkOp(value: unknown, source: string, allowed: readonly Op['type'][] = everyOp): Op {
  const op = Object(value) as Op;
  if (!allowed.includes(op.type))
    throw new TypeError(`${source} must give ${allowed.join(', ')}, but gave ${op.type ?? 'no op'}.`);
  checkConfig(`The ${op.type} of ${source}`, op, rules[op.type], op.type === 'op.Spawn' ? ['children'] : []);
  for (const file of op.files ?? [])
    checkConfig(`A file of ${source}`, Object(file), fileRules, ['name', 'mediaType', 'base64']);
  if (op.type === 'op.Spawn')
    for (const child of op.children) checkConfig(`A child of ${source}`, Object(child), childRules, ['loop']);
  if (op.type === 'op.Spawn' && op.children.length > 1 && op.children.some((child) => child.handoff))
    throw new TypeError(`${source} spawns ${op.children.length} children, but a handoff gives the floor to one alone.`);
  return op.vars
    ? {
        ...op,
        vars: Object.fromEntries(
          Object.entries(op.vars).map(([key, item]) => [
            key,
            item === undefined ? item : frozenCopy(item, `vars.${key}`),
          ]),
        ),
      }
    : op;
}
