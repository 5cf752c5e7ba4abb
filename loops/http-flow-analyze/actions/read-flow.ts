import { op } from 'loopchart';
import * as v from 'valibot';
import { snippet } from '../../shared/http/message.js';
import { captureOf } from '../capture.js';
import { finding, findingProblem, unknownFlow, withEvidence } from '../findings.js';
import { type Flow, lineOf, requestOf, responseOf, textsOf } from '../flow.js';
import { defineAction } from '../setup.js';

const WINDOW = 3_000;

export const readFlowAction = defineAction({
  name: 'read_flow',
  description: "Read one flow's request and response, with headers and bodies.",
  params: v.object({
    id: v.pipe(v.number(), v.integer(), v.description("The flow's number.")),
    side: v.optional(v.picklist(['both', 'request', 'response']), 'both'),
    offset: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.description('Characters to skip.')), 0),
    finding,
  }),
  idempotent: true,
  verify: ({ params, vars }) => unknownFlow(params.id, vars) ?? findingProblem(params.finding, vars),
  async handle(ctx) {
    const { id, side, offset } = ctx.params;
    const flow = (await captureOf(ctx)).flows[id - 1] as Flow;
    const line = lineOf(flow);
    const parts = [
      flow.started ? `${line}, started ${snippet(flow.started, 40)}` : line,
      side !== 'response' && `Request:\n${windowOf(requestOf(flow), offset, 'request')}`,
      side !== 'request' && `Response:\n${windowOf(responseOf(flow), offset, 'response')}`,
    ];
    return op.Continue({
      vars: withEvidence(ctx.vars, [{ id, line, excerpt: snippet(textsOf(flow).responseBody, 300) }]),
      feedback: parts.filter(Boolean).join('\n\n'),
    });
  },
});

function windowOf(text: string, offset: number, side: string): string {
  if (offset >= text.length) return `(It has only ${text.length} characters.)`;
  const shown = text.slice(offset, offset + WINDOW).replace(/[\ud800-\udbff]$/, '');
  const end = offset + shown.length;
  if (end === text.length) return shown;
  return `${shown}\n(${text.length - end} more characters: read on with side "${side}" and offset ${end}.)`;
}
