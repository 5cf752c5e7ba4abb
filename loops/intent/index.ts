import { defineLoop, type Loop, type LoopCtx, type Op, op } from 'loopchart';
import { type AnyTool, type Capabilities, Catalogue } from '../capabilities/catalogue.js';
import { redactOfAll } from '../capabilities/redact.js';
import { domainLoops } from '../domain-loops.js';
import { askSpeedTier } from './ask.js';
import { matchByText, routeByText } from './full-text.js';
import type { IntentVars } from './vars.js';

export type { IntentVars };

/**
 * Creates a loop that finds which loop, tools and skills fit a request, and leaves them in its vars. It takes no turns.
 * `loops` is `domainLoops` unless you give it.
 *
 * It makes one forge call, which is tried at most twice. That call sees the request, the start of five attachments, the
 * last three exchanges, the names of the options that were set, and as many of the best matches as fit in 15,000
 * characters. Names that the model invents are dropped.
 */
export function intentLoop({ loops = domainLoops, ...rest }: Capabilities<AnyTool> = {}): Loop<IntentVars> {
  return intentOver(new Catalogue({ loops, ...rest }));
}

export function intentOver(catalogue: Catalogue): Loop<IntentVars> {
  return defineLoop<IntentVars>({
    name: 'intent',
    title: { en: 'Intent', zh: '意图识别' },
    description: {
      en: 'Finds the loop, tools and skills that fit a request.',
      zh: '为请求找出合适的循环、工具和技能。',
    },
    hidden: true,
    tier: 'speed',
    instruction: '',
    redact: redactOfAll(catalogue),
    vars: { analysis: '', loop: null, capabilities: [], settings: [] },
    init: (ctx) => decide(catalogue, ctx),
  });
}

/** The loop that `intentLoop()` creates with no arguments. It chooses among `domainLoops`. */
export const intent: Loop<IntentVars> = /* @__PURE__ */ intentLoop();

async function decide(catalogue: Catalogue, ctx: LoopCtx<IntentVars>): Promise<Op<IntentVars>> {
  if (catalogue.all.length === 0) return op.Exit({ answer: 'There is nothing to choose from.' });
  // A follow-up has few words of its own, so it stays where the last message went unless something says otherwise.
  const last = catalogue.ofKind('loop', [ctx.previous?.vars.loop ?? ''])[0]?.name ?? null;
  try {
    const vars = ctx.offline ? routeByText(catalogue, ctx, last) : await askSpeedTier(catalogue, ctx, last);
    return op.Exit({ vars, answer: vars.loop ? `This is a task for \`${vars.loop}\`.` : 'No loop fits this task.' });
  } catch (error) {
    // With an answer of its own, a failed `init` spends no call on an explanation.
    return op.Fail(error, {
      answer: 'The request could not be analysed.',
      vars: { loop: last, capabilities: matchByText(catalogue, ctx) },
    });
  }
}
