// Servers that hold requests to their provider's published rules, sign their reasoning, and cache as that provider does.
import { createHash } from 'node:crypto';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { aiSdkModel } from 'loopchart/ai-sdk';
import { openaiModel } from 'loopchart/openai';
import { listen, wires } from './wires.js';

const MARKS = ['cache_control', 'prompt_cache_breakpoint'];
const unmarked = (value) => JSON.stringify(value, (key, inner) => (MARKS.includes(key) ? undefined : inner));
const isMarked = (block) => unmarked(block) !== JSON.stringify(block);
const sign = (seal, blocks) =>
  `sig_${createHash('sha256')
    .update(seal + unmarked(blocks))
    .digest('hex')
    .slice(0, 16)}`;
const withRole = (messages, key) => messages.flatMap(({ [key]: parts, ...rest }) => [rest, ...[parts ?? []].flat()]);
const badKey = (schemas) =>
  schemas.flatMap((schema) => Object.keys(schema?.properties ?? {})).find((key) => !/^[\w.-]{1,64}$/.test(key));

/** Each signature must be that of all the blocks before its message. */
const unbound = (seal, blocks, signatureOf) =>
  blocks.some((block, index) => {
    const start = blocks.findLastIndex(({ role }, at) => role && at <= index);
    return signatureOf(block) && signatureOf(block) !== sign(seal, blocks.slice(0, start));
  });
const BOUND =
  'messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.';

/** `blocksOf` gives a request as the list of what its model reads. `objection` gives the message of a 400. */
const rules = {
  anthropic: {
    blocksOf: ({ tools = [], system, messages }) => [...tools, ...system, ...withRole(messages, 'content')],
    objection({ tools = [] }, blocks, seal) {
      if (badKey(tools.map((tool) => tool.input_schema))) return 'Property keys should match pattern';
      if (blocks.filter(isMarked).length > 4) return 'A maximum of 4 blocks with cache_control may be provided.';
      const [calls, results] = ['id', 'tool_use_id'].map((key) => blocks.flatMap((block) => block[key] ?? []));
      if (`${calls}` !== `${results}` || new Set(calls).size < calls.length) return 'tool_use ids lack their results';
      if (blocks.some(({ text }) => text?.trim() === '')) return 'text content blocks must be non-empty';
      return unbound(seal, blocks, (block) => block.signature) && BOUND;
    },
  },
  chat: {
    blocksOf: ({ tools = [], messages }) => [...tools, ...withRole(messages, 'content')],
    objection({ tools = [] }, blocks, seal) {
      if (badKey(tools.map((tool) => tool.function.parameters))) return 'Property keys should match pattern';
      return unbound(seal, blocks, (block) => block.reasoning_details?.[0].signature) && BOUND;
    },
  },
  openai: {
    blocksOf: ({ tools = [], input }) => [
      ...tools,
      ...input.flatMap((item) => withRole([item], item.output ? 'output' : 'content')),
    ],
    marksItsEnd: true,
    signatureOf: (seal, blocks) => `${sign(seal, blocks)}.${seal}`,
    objection(_, blocks, seal) {
      const [calls, results] = ['function_call', 'function_call_output'].map((kind) =>
        blocks.flatMap(({ type, call_id: id }) => (type === kind ? id : [])),
      );
      if (`${calls}` !== `${results}`) return 'No tool output found for function call.';
      const isForeign = blocks.some(({ encrypted_content: sealed }) => sealed && !sealed.endsWith(`.${seal}`));
      return isForeign && 'The encrypted content for item rs_1 could not be verified.';
    },
  },
  google: {
    blocksOf: ({ tools = [], systemInstruction, contents }) => [
      ...tools,
      systemInstruction,
      ...withRole(contents, 'parts'),
    ],
    cachesAnyPrefix: true,
    signatureOf: (seal, blocks) => `${sign(seal, blocks)}.${seal}`,
    objection({ tools = [], contents }, blocks, seal) {
      if (tools[0]?.functionDeclarations.some(({ name }) => !/^[a-z_]/i.test(name))) return 'Invalid function name.';
      const count = (content, key) => content?.parts.filter((part) => part[key]).length ?? 0;
      if (
        contents.some((content, at) => count(content, 'functionCall') !== count(contents[at + 1], 'functionResponse'))
      )
        return 'Please ensure that the number of function response parts is equal to the number of function call parts.';
      if (
        contents.some(({ parts }) => parts.find((part) => part.functionCall && !parts.some((p) => p.thoughtSignature)))
      )
        return 'Function call is missing a thought_signature in functionCall parts.';
      const isForeign = blocks.some(
        ({ thoughtSignature: sealed }) => sealed?.startsWith('sig_') && !sealed.endsWith(`.${seal}`),
      );
      return isForeign && 'Corrupted thought signature.';
    },
  },
};

const apiKey = 'key';
const viaOpenaiModel = (model, api) => (baseURL, options) =>
  openaiModel({ model, api, baseURL, apiKey, protocol: 'tools', ...options });

const deployments = {
  'Claude, by aiSdkModel': [
    'anthropic',
    (baseURL, options) => aiSdkModel(createAnthropic({ baseURL, apiKey })('claude-sonnet-5-5'), options),
  ],
  'Claude, by openaiModel': ['chat', viaOpenaiModel('anthropic/claude-sonnet-5.5')],
  'GPT-5.6, by aiSdkModel': [
    'openai',
    (baseURL, options) => aiSdkModel(createOpenAI({ baseURL, apiKey })('gpt-5.6'), options),
  ],
  'GPT-5.6, by openaiModel': ['openai', viaOpenaiModel('gpt-5.6', 'responses')],
  'Gemini, by aiSdkModel': ['google', (baseURL, options) => aiSdkModel(wires.google.connect(baseURL), options)],
};

export const strictProviders = Object.keys(deployments);

/** Plays `script`, which may be added to. A step is an answer, or a list of `[name, args]`. `seal` stands for the account. */
export async function deploy(name, script, { seal = 'east', thinks = true, ...options } = {}) {
  const [wire, connect] = deployments[name];
  const { blocksOf, objection, signatureOf = sign, marksItsEnd, cachesAnyPrefix } = rules[wire];
  const [objections, turns, written] = [[], [], []];
  const { baseURL } = await listen(wire, (body) => {
    const blocks = blocksOf(body);
    const message = objection(body, blocks, seal);
    if (message) return objections.push(message) && { status: 400, body: wires[wire].error(message, 400) };

    const prefixes = blocks.map((_, index) =>
      blocks
        .slice(0, index + 1)
        .map(unmarked)
        .join(),
    );
    const text = prefixes.at(-1);
    const ends = prefixes.filter(
      (_, at) => cachesAnyPrefix || isMarked(blocks[at]) || (marksItsEnd && at === blocks.length - 1),
    );
    const cached = Math.max(0, ...written.filter((prefix) => text.startsWith(prefix)).map(({ length }) => length));
    written.push(...ends);

    const task = /Task: (\w+)/.exec(text)?.[1];
    const step = task
      ? [[task, { analysis: '', loop: 'notes', met: true, summary: 'Things were looked up.', advice: 'Go on.' }]]
      : script.shift();
    const signature = signatureOf(seal, blocks);
    if (!task) turns.push({ text, cached, signature });
    const calls =
      Array.isArray(step) && step.map(([name, args], at) => ({ id: `c${signature.slice(4, 16)}${at}`, name, args }));
    return {
      ...(thinks && { thinking: 'Hm.', signature }),
      ...(calls ? { calls } : { text: step }),
      input: Math.max(1000, text.length >> 2),
    };
  });
  const cachedShare = () =>
    turns.reduce((sum, { cached }) => sum + cached, 0) / turns.reduce((sum, { text }) => sum + text.length, 0);
  return { model: connect(baseURL, options), objections, turns, cachedShare };
}
