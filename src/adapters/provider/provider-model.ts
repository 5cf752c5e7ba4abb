// What both adapters do around a request: apply the provider's rules, enforce the timeouts, and adjust to what the
// server objects to.
import { listIn, objectIn } from '../../define/json/loose-json.js';
import type { Message, Model, ModelEnd, ModelRequest, Price } from '../../define/model.js';
import { ModelError } from '../../model/model-error.js';
import { applyAliases } from './aliases.js';
import { toModelError } from './classify.js';
import { Deadline } from './deadline.js';
import { Failure } from './failure.js';
import { replaceCallIds, simplifyFileNames } from './identifiers.js';
import { JoinedDeltas, type OnDelta } from './joined-deltas.js';
import { type Ordered, orderMessages } from './message-order.js';
import type { AdapterOptions } from './options.js';
import { detectQuirks, listKnownQuirks, type Quirk, type Quirks } from './quirks.js';
import { bindReasoning, dropUnboundReasoning } from './signed-reasoning.js';

/** A request that keeps the provider's rules. An adapter only has to put it into its own format. */
export interface WireRequest extends ModelRequest, Ordered {
  readonly quirks: Quirks;
  /** Whether the model must call the one tool. */
  readonly forcesTool: boolean;
}

/** `isPaused` means that the provider has paused its own tools' work, and goes on when it is sent the reply so far. */
export type WireEnd = ModelEnd & { readonly isPaused?: boolean };

/** The part of a model that each adapter supplies: how to send a request, and how to describe a failure. */
export interface Wire extends Pick<Model, 'name' | 'provider' | 'protocol' | 'accepts' | 'server'> {
  /**
   * The quirks to start with. List any that the adapter can't act on too, so that they are never tried as a fix for an
   * error.
   */
  readonly quirks: readonly Quirk[];
  takesFilesInResults(quirks: Quirks): boolean;
  /** Rejects with a `Failure`, or with what the deltas' reader threw. */
  send(request: WireRequest, deltas: JoinedDeltas, deadline: Deadline): Promise<WireEnd>;
  /** Gives a failure as one short line, with no key in it. */
  explain(failure: Failure): string;
}

/** A reply that is still paused after this many requests counts as cut off. */
const MAX_PAUSES = 10;
const MAX_WARNINGS = 100;

export function createProviderModel(wire: Wire, options: AdapterOptions): Model {
  const { name, provider, protocol, accepts, server } = wire;
  let learnt: Quirks = new Set([...listKnownQuirks(name, provider), ...wire.quirks]);
  const learn = (quirks: readonly Quirk[]): void => {
    if (quirks.some((quirk) => !learnt.has(quirk))) learnt = new Set([...learnt, ...quirks]);
  };
  if (options.cache === false) learn(['noCacheMarks']);
  /**
   * The warnings that have been passed on. A provider repeats them with every reply, and the user should be told only
   * once.
   */
  const warned = new Set<string>();
  let lastReported: string | undefined;

  return {
    name,
    provider,
    protocol,
    accepts,
    server,
    contextTokens: options.contextTokens,
    price: addCacheWritePrice(options, learnt),
    async generate(asked, onDelta): Promise<ModelEnd> {
      asked.signal.throwIfAborted();
      const quirks = learnt;
      const schema = quirks.has('noOptionalSchema') ? undefined : asked.optionalSchema;
      const request = schema ? { ...asked, schema } : asked;
      const aliased = applyAliases(request, onDelta, quirks.has('claude'));
      const sent = applyRules(aliased.request, quirks, wire.takesFilesInResults(quirks));
      const deadline = new Deadline(request.signal, options);
      try {
        const end = await sendUntilEnded(wire, sent, aliased.onDelta, deadline);
        request.signal.throwIfAborted();
        // On Azure the model's name is the deployment's, so only the response tells which model it is.
        const reported = end.response?.model;
        if (reported && reported !== lastReported && provider === 'azure.ai.openai')
          learn(listKnownQuirks(reported, provider));
        lastReported = reported;
        const warnings = end.warnings?.filter(
          (text) => !warned.has(text) && warned.size < MAX_WARNINGS && warned.add(text),
        );
        return { ...end, echo: bindReasoning(end.echo, sent), warnings, server };
      } catch (thrown) {
        request.signal.throwIfAborted();
        if (!(thrown instanceof Failure)) throw thrown;
        const error = toModelError(thrown, wire.explain(thrown), sent, deadline.wasAtWork);
        const shown = error.kind === 'fatal' && !error.reasoningRefused ? detectQuirks(thrown, sent, quirks) : [];
        // Some servers fail with a 500 on a schema that they can't compile.
        if (schema && thrown.facts.status === 500) learn(['noOptionalSchema']);
        if (shown.length === 0) throw error;
        learn(shown);
        throw new ModelError('transient', error.message, { retryAfterMs: 0 });
      } finally {
        deadline.release();
      }
    },
  };
}

function applyRules(request: ModelRequest, quirks: Quirks, filesInResults: boolean): WireRequest {
  const { messages: ordered, cacheMarks } = orderMessages(request, quirks, filesInResults);
  const messages = replaceCallIds(quirks.has('plainFileNames') ? simplifyFileNames(ordered) : ordered, quirks);
  const forcesTool = request.tools !== undefined && request.purpose.kind === 'forge' && !quirks.has('noToolChoice');
  return { ...dropUnboundReasoning({ ...request, messages }), cacheMarks, quirks, forcesTool };
}

/** Sends a paused reply back until it ends. What the model wrote before a pause was a remark, so the text starts over. */
async function sendUntilEnded(
  wire: Wire,
  request: WireRequest,
  onDelta: OnDelta,
  deadline: Deadline,
): Promise<ModelEnd> {
  let text = '';
  let hasCall = false;
  const deltas = new JoinedDeltas((delta) => {
    if (delta.type === 'text') text += delta.text;
    hasCall ||= delta.type === 'call';
    onDelta(delta);
  });
  // The text before a failure is passed on too, since it is billed.
  const send = (sent: WireRequest): Promise<WireEnd> =>
    wire.send(sent, deltas, deadline).finally(() => request.signal.aborted || deltas.flush());
  let { isPaused, ...end } = await send(request);
  for (let pauses = 0; isPaused && !hasCall; pauses++) {
    if (pauses === MAX_PAUSES) return { ...end, finish: 'length' };
    const soFar: Message = { role: 'assistant', content: text, echo: end.echo };
    onDelta({ type: 'text', text: '', restarts: true });
    deadline.waitForFirstToken();
    const more = await send({ ...request, messages: [...request.messages, soFar] });
    ({ isPaused, ...end } = joinEnds(end, more));
  }
  return end;
}

function joinEnds(first: ModelEnd, second: WireEnd): WireEnd {
  const sum = (key: keyof NonNullable<ModelEnd['usage']>): number =>
    (first.usage?.[key] ?? 0) + (second.usage?.[key] ?? 0);
  const parts = [first, second].flatMap(({ echo }) => listIn(objectIn(echo).parts));
  return {
    ...second,
    usage: second.usage && {
      input: sum('input'),
      output: sum('output'),
      cached: sum('cached'),
      cacheWrite: sum('cacheWrite'),
    },
    ...(first.sources && { sources: [...first.sources, ...(second.sources ?? [])] }),
    echo: parts.length > 0 ? { parts } : second.echo,
  };
}

/** Anthropic and OpenAI charge a quarter more for input that they write to the cache, and Anthropic double for an hour. */
function addCacheWritePrice({ price, cache }: AdapterOptions, quirks: Quirks): Price | undefined {
  const factor = cache === '1h' && quirks.has('claude') ? 2 : 1.25;
  return price && { ...price, cacheWrite: price.cacheWrite ?? price.input * factor };
}
