// Names that the engine gives a meaning in a model's reply.

export const THOUGHT_FIELD = 'human_readable_thought';
export const ANSWER_ACTION = 'directly_answer';
export const ASK_ACTION = 'ask_for_clarification';
export const RECALL_ACTION = 'recall_result';
