// What the demo's "model" says. It goes by the vars and the prompt, not by a count of turns, so a fork makes sense too.
import type { Model, ModelRequest } from 'loopchart';
import type { logAnalyze } from 'loopchart/loops';
import { scriptedModel, type Turn } from 'loopchart/testing';
import { chooseRefundTurn } from './refund.js';

type Review = NonNullable<typeof logAnalyze.config.vars>;
type Candidate = NonNullable<Review['digest']>['candidates'][number];

const ATTACKER = '203.0.113.45';
const FINDINGS_BEFORE_BLOCKING = 3;

const REPORT = `The server was **broken into**, and its shop was down for a minute.

1. \`${ATTACKER}\` guessed the SSH password of \`deploy\` and logged in at 09:08:39.
2. \`198.51.100.7\` probed the shop. One SQL injection got a 48 KB reply, so treat the users table as leaked.
3. PostgreSQL ran out of memory at 09:15, and 11 orders failed.

Change the password of \`deploy\` first, then those of the shop's users.`;

export function demoModel(): Model {
  return scriptedModel(
    (request) => {
      const { loop, vars } = request.purpose.kind === 'turn' ? request.purpose : {};
      return loop === 'support' ? chooseRefundTurn(request) : turnOf((vars ?? {}) as Review, request);
    },
    {
      name: 'scripted',
      chunkSize: 6,
      forge: {
        route_request: { analysis: 'The user wants to know what happened on a server.', loop: 'log_analyze' },
        verify_goal: { met: true, reason: 'The findings answer the question.' },
        reflect: { advice: 'Go on with the candidates that are still open.' },
      },
    },
  );
}

function turnOf(review: Review, { messages }: ModelRequest): Turn {
  const hasUsed = (action: string): boolean =>
    messages.some(({ role, content }) => role === 'assistant' && content.includes(`"${action}"`));
  const [candidate] = openIn(review);

  if (!hasUsed('search_log')) {
    const thought = `The scan flags failed logins from \`${ATTACKER}\`. First: did any of them **succeed**?`;
    return { thought, action: 'search_log', params: { pattern: `Accepted .* ${ATTACKER}` } };
  }
  if (review.anomalies.length >= FINDINGS_BEFORE_BLOCKING && !hasUsed('block_address')) {
    const thought = `\`${ATTACKER}\` holds a working password, so it should be shut out **now**. A person has to agree.`;
    return { thought, action: 'block_address', params: { address: ATTACKER, hours: 24 } };
  }
  if (!candidate) return { answer: REPORT };

  // Its first finding is a paraphrase, which the action's verifier rejects.
  const wasRejected = messages.at(-1)?.content.includes('word for word');
  if (review.anomalies.length === 0 && !wasRejected)
    return finding({ ...candidate, evidence: 'someone kept trying passwords' }, 'One did. That is the first finding.');
  return finding(candidate, wasRejected ? 'The evidence has to be the exact line, so I will quote it.' : undefined);
}

function finding({ id, type, severity, evidence, line, detail }: Candidate, thought?: string): Turn {
  return {
    thought: thought ?? `Line ${line} bears out the scan's \`${type}\`.`,
    action: 'extract_anomalies',
    params: { candidate: id, type, severity, evidence, line, explanation: detail },
  };
}

function openIn({ digest, anomalies, dismissed }: Review): Candidate[] {
  const reviewed = new Set([...anomalies, ...dismissed].map(({ candidate }) => candidate));
  return (digest?.candidates ?? []).filter(({ id }) => !reviewed.has(id));
}
