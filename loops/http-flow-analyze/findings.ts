// Any action can carry a finding, so that noting one costs no turn.
import { clip, op, type PostIterationHook } from 'loopchart';
import * as v from 'valibot';
import type { Analysis } from './setup.js';

const MAX_FINDING_LENGTH = 1_000;
const MAX_EVIDENCE = 12;

export const finding = v.optional(
  v.pipe(v.string(), v.description('Something new that earlier results showed, naming its flows like #3.')),
);

export function unknownFlow(id: number, { overview }: Analysis): string | undefined {
  const count = overview?.flows ?? 0;
  return id >= 1 && id <= count ? undefined : `There is no flow #${id}. The flows are #1 to #${count}.`;
}

export function findingProblem(text: string | undefined, vars: Analysis): string | undefined {
  const cited = [...(text ?? '').matchAll(/(?<!\w)#(\d+)\b/g)];
  return cited.map(([, id]) => unknownFlow(Number(id), vars)).find(Boolean);
}

export const collectFinding: PostIterationHook<Analysis> = ({ last, vars }) => {
  const given = last?.params.finding;
  const text = typeof given === 'string' ? clip(given.trim(), MAX_FINDING_LENGTH) : '';
  if (!text || vars.findings.includes(text)) return undefined;
  return op.Continue({ vars: { findings: [...vars.findings, text] } });
};

export function withEvidence({ evidence }: Analysis, added: Analysis['evidence']): Pick<Analysis, 'evidence'> {
  const kept = evidence.filter(({ id }) => !added.some((other) => other.id === id));
  return { evidence: [...kept, ...added].slice(-MAX_EVIDENCE) };
}
