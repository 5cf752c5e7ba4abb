import type { Attempts } from '../../../machines/attempts.js';
import { problems } from './problems.js';

/** Whether a reply to this question wasn't JSON at all. Words alone seldom bring a small model back; a schema does. */
export function hasLostFormat({ faults }: Attempts): boolean {
  return faults.some(({ message }) => message.endsWith(problems.noAction) || message === problems.endless);
}
