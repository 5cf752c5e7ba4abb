import { NO_MODEL } from '../src/model/tiers.js';

const HOW_TO_SET_A_MODEL =
  'No model is set. Pass --model NAME or set LOOPCHART_MODEL, with OPENAI_API_KEY for OpenAI or --base-url URL for another server.';

/** The library tells a programmer what to pass. Here, the same advice names flags and variables. */
export function inCliTerms(message: string): string {
  return message
    .replaceAll(NO_MODEL, HOW_TO_SET_A_MODEL)
    .replace(/(No key was sent\.) Pass apiKey[^)]*/, '$1 Set OPENAI_API_KEY.');
}
