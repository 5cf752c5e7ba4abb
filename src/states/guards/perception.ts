import * as templates from '../../../prompts/engine.generated.js';
import type { Perception } from '../../define/events.js';
import { defineGuard, type Guard } from '../../define/guard.js';
import type { GuardOptions } from '../../define/settings.js';
import { render } from '../../define/template/template.js';
import { clip, joinParagraphs } from '../../model/prompt/text.js';
import { buildFlatSchema, MAX_ADVICE_CHARS } from '../work/judge.js';

const TURNS_SEEN = 6;
const MAX_TERMS = 12;
const MAX_TERM_CHARS = 80;

const output = buildFlatSchema<Perception>({
  topics: 'strings',
  keywords: 'strings',
  summary: 'string',
  confidence: 'number',
});

/** Defines the built-in `perception` guard. The gap between its readings doubles while the topics stay the same. */
export function definePerceptionGuard({ every }: NonNullable<GuardOptions['perception']>): Guard {
  return defineGuard({
    name: 'perception',
    advisory: true,
    state: { at: 0, doublings: 0, latest: null as Perception | null },
    when: ({ state, iteration }) => iteration - state.at >= every * 2 ** state.doublings,
    async check({ state: { latest, doublings }, iteration, judge, digest, report, setState }) {
      const { value, skipped } = await judge({
        name: 'perceive',
        tier: 'speed',
        prompt: render(templates.perception, {}),
        data: (maxTokens) =>
          joinParagraphs(
            digest(maxTokens / 2, TURNS_SEEN),
            latest !== null && `Earlier topics: ${latest.topics.join(', ')}`,
          ),
        output,
      });
      const perceived = value && boundPerception(value);
      const changed =
        perceived !== undefined && (latest === null || normalizeTopics(perceived) !== normalizeTopics(latest));
      report({ type: 'perception', changed, ...perceived, ...skipped });
      setState({ at: iteration, doublings: changed ? 0 : doublings + 1, latest: perceived ?? latest });
    },
    reminder: ({ latest }) =>
      latest ? `Where the work stands: ${latest.summary} Topics: ${latest.topics.join(', ')}.` : undefined,
  });
}

function boundPerception({ topics, keywords, summary, confidence }: Perception): Perception {
  const terms = (list: readonly string[]): string[] =>
    list.slice(0, MAX_TERMS).map((term) => clip(term, MAX_TERM_CHARS));
  return {
    topics: terms(topics),
    keywords: terms(keywords),
    summary: clip(summary, MAX_ADVICE_CHARS),
    confidence: Math.min(1, Math.max(0, confidence)),
  };
}

function normalizeTopics({ topics }: Perception): string {
  return topics
    .map((topic) => topic.trim().toLowerCase())
    .sort()
    .join('\n');
}
