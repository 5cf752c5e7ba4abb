import type { JsonObject, Model, ModelEnd } from 'loopchart';
import { candidatesOf, openCandidates, type Review } from './review.js';
import { plainSummary } from './summary.js';

/** Confirms each candidate as the scan rated it, then answers, within `maxTurns`. */
export function ruleModel(maxTurns: number): Model {
  return {
    name: 'rules',
    // Only tool calls can come several to a turn, and a log may have more candidates than there are turns.
    protocol: 'tools',
    // It reads vars, never the prompt.
    contextTokens: Number.MAX_SAFE_INTEGER,
    async generate({ purpose }, onDelta): Promise<ModelEnd> {
      if (purpose.kind !== 'turn') throw new Error('The rules of log_analyze only take turns.');
      for (const [call, { name, params }] of nextCalls(purpose.vars as Review, maxTurns).entries()) {
        onDelta({ type: 'call', name });
        onDelta({ type: 'arguments', call, text: JSON.stringify(params) });
      }
      return { finish: 'stop', usage: { input: 0, output: 0 } };
    },
  };
}

function nextCalls(review: Review, maxTurns: number): { name: string; params: JsonObject }[] {
  const open = openCandidates(review);
  if (open.length === 0) {
    return [{ name: 'directly_answer', params: { answer_payload: plainSummary(review, { finished: true }) } }];
  }
  const perTurn = Math.ceil(candidatesOf(review).length / (maxTurns - 1));
  return open.slice(0, perTurn).map(({ id, type, severity, detail }) => ({
    name: 'extract_anomalies',
    params: { candidate: id, type, severity, explanation: detail },
  }));
}
