import { isJsonObject, type JsonObject } from '../../machines/json.js';
import { type Action, type ActionSpec, createAction, defineAction } from './action.js';
import { ANSWER_NODE } from './events.js';
import { type Op, op } from './op.js';
import { ANSWER_ACTION, ASK_ACTION, RECALL_ACTION } from './reserved-names.js';
import { wrapShape } from './schema/compose.js';
import type { Shape } from './schema/schema.js';

const tags = { FINAL_ANSWER: { param: 'answer_payload', nodeId: ANSWER_NODE, contentType: 'text/markdown' } };

const exitWithAnswer = ({ params }: { params: { answer_payload: string } }): Op =>
  op.Exit({ answer: params.answer_payload });

const directlyAnswer = defineAction<{ answer_payload: string }>({
  name: ANSWER_ACTION,
  description: 'Give the final answer to the user. This ends the task.',
  params: {
    type: 'object',
    properties: { answer_payload: { type: 'string', description: 'The whole answer, in Markdown.' } },
    required: ['answer_payload'],
  },
  tags,
  idempotent: true,
  verify: ({ params }) => (params.answer_payload.trim() ? undefined : 'The answer is empty. Write it in full.'),
  handle: exitWithAnswer,
});

/**
 * Whether this is the built-in `directly_answer` for text. It isn't if the user has replaced it, or the loop has an
 * `output` schema.
 */
export function isPlainAnswer(action: ActionSpec | undefined): boolean {
  return Object.is(action?.handle, exitWithAnswer);
}

const finish = defineAction({
  name: 'finish',
  description: 'End the task when the work is done and the user needs no answer.',
  idempotent: true,
  handle: () => op.Exit(),
});

const answeredByEngine = (): Op => op.Continue();

/**
 * Shows a cleared result again. It is loaded when results are first cleared. The `handle` state answers it itself,
 * since no handler can see the history.
 */
const recallResult = defineAction({
  name: RECALL_ACTION,
  description: 'Show a cleared result again, without running its action.',
  params: { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] },
  idempotent: true,
  onDemand: true,
  handle: answeredByEngine,
});

/**
 * Whether this is the built-in `recall_result`. If the user has an action of that name, the loop's results are never
 * cleared.
 */
export function isBuiltInRecall(action: ActionSpec | undefined): boolean {
  return action?.handle === answeredByEngine;
}

/**
 * Returns a loop's built-in actions. A loop with an `output` schema can end only by filling that, so it has no
 * `finish`.
 */
export function listBuiltInActions(output: Shape | undefined): Action[] {
  if (!output) return [directlyAnswer, finish, recallResult];
  const message = { answer_payload: { type: 'string', description: 'What to tell the user, in Markdown.' } };
  const answer = createAction(
    {
      name: ANSWER_ACTION,
      description: 'Give the final result in "output". This ends the task.',
      tags,
      idempotent: true,
      handle: ({ params }) => {
        const { output, answer_payload } = params as { output: unknown; answer_payload?: unknown };
        return op.Exit({ output, answer: typeof answer_payload === 'string' ? answer_payload : undefined });
      },
    },
    { shape: wrapShape('output', output, message), arrange: gatherOutput },
  );
  return [answer, recallResult];
}

/** Moves the result's fields under `output`, since models also write them beside the action's name or as the answer. */
function gatherOutput(fields: JsonObject): JsonObject {
  const { answer_payload, ...rest } = fields;
  if ('output' in fields || isJsonObject(rest.params) || isJsonObject(rest.arguments)) return fields;
  return Object.keys(rest).length > 0 ? { answer_payload, output: rest } : { output: answer_payload };
}

/**
 * An action with which the model can have the `verification` guard check its progress. List it in a loop's `actions`.
 */
export const requestVerification: Action = /* @__PURE__ */ defineAction({
  name: 'request_verification',
  description: 'Have a reviewer check whether the goal is met, and say what is missing.',
  idempotent: true,
  handle: () => op.Continue({ verify: true, feedback: 'A review was requested.' }),
});

/**
 * An action with which the model can ask the user a question, and wait for the answer. List it in a loop's `actions`.
 */
export const askForClarification: Action = /* @__PURE__ */ defineAction<{ question: string }>({
  name: ASK_ACTION,
  description: "Ask the user a question and wait for the reply. Use it only when you can't go on without the answer.",
  params: { type: 'object', properties: { question: { type: 'string', minLength: 1 } }, required: ['question'] },
  idempotent: true,
  handle: ({ params }) => op.Wait({ question: params.question }),
});

/** Whether the action's params hold the text of the answer. */
export function givesAnswer({ name, targets }: ActionSpec): boolean {
  return name === ANSWER_ACTION || [...targets.values()].some(({ nodeId }) => nodeId === ANSWER_NODE);
}
