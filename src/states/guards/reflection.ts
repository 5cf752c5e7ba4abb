import * as templates from '../../../prompts/engine.generated.js';
import { defineGuard, type Guard } from '../../define/guard.js';
import { op } from '../../define/op.js';
import { render } from '../../define/template/template.js';
import { clip } from '../../model/prompt/text.js';
import { buildFlatSchema, MAX_ADVICE_CHARS } from '../work/judge.js';

const TURNS_SEEN = { standard: 4, critical: 6, deep: 20 };

const output = buildFlatSchema<{ advice: string }>({ advice: 'string' });

export function defineReflectionGuard(): Guard {
  return defineGuard({
    name: 'reflection',
    advisory: true,
    when: ({ requested }) => requested.reflect !== undefined,
    async check({ requested: { reflect: level = 'standard' }, judge, digest, report }) {
      const { value, skipped } = await judge({
        name: 'reflect',
        tier: level === 'standard' ? 'speed' : 'quality',
        prompt: render(templates.reflection, { level }),
        data: (maxTokens) => digest(maxTokens, TURNS_SEEN[level]),
        output,
      });
      report({ type: 'reflection', level, advice: value?.advice, ...skipped });
      return value?.advice ? op.Continue({ feedback: `Advice: ${clip(value.advice, MAX_ADVICE_CHARS)}` }) : undefined;
    },
  });
}
