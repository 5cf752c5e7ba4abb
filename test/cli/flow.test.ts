import { describe, expect, it } from 'vitest';
import { project, serve } from './harness.js';

const refund = { action: 'refund', params: { cents: 500 } };
const turns = [refund, { action: 'sign_in' }, refund, { answer: 'Done.' }];
const told = `    ⊘ The flow refused, in anonymous: refund  cents=500
  1 sign_in
    → The flow went from anonymous to known, on signedIn.
  2 refund  cents=500
    The flow took action.refund, and stays in known.
`;

describe('a loop with a flow', () => {
  it('has its moves and refused calls told by run and by show', async () => {
    const server = await serve(turns);
    const { cli, runs } = project();
    expect((await cli(['run', './desk.mjs', 'Refund.', ...server.flags])).stderr).toContain(told);
    const [{ id }] = await runs();
    expect((await cli(['show', id])).stdout).toContain(told);
  });

  it('has them told by chat', async () => {
    const server = await serve(turns);
    const { stderr } = await project().cli(['chat', './desk.mjs', ...server.flags], { stdin: 'Refund.\n' });
    expect(stderr).toContain(told);
  });

  it('has its flow printed with its chart', async () => {
    const { stdout } = await project().cli(['chart', './desk.mjs']);
    expect(stdout).toMatch(/finalize[\s\S]*state "anonymous" as flow_1[\s\S]*flow_1 --> flow_2: signedIn/);
  });
});
