export const ACTION_KEY = '@action';

/** The `schema` protocol's key around the whole action. */
export const CALL_KEY = 'call';

/** The `schema` protocol's key around a list of actions. */
export const CALLS_KEY = 'calls';

/** The most actions that one list may hold. */
export const MAX_CALLS = 100;

/** Keys under which models nest the params that they were asked to write flat. */
export const PARAMS_KEYS: readonly string[] = [
  'params',
  'parameters',
  'arguments',
  'args',
  'input',
  'inputs',
  'action_input',
  'tool_input',
  'payload',
  'properties',
];
