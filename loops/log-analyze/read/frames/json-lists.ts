// Tells a JSON document that holds a list of records from a record that holds a list.
import { type Field, guessRoles, rolesOf } from '../fields.js';
import { stampIn } from '../stamp.js';

const LIST_KEY =
  /"(?:\w*(?:records|events|entries|logs)|items|hits|data|results?|values?|messages|rows|lines|streams)"\s*:\s*\[$/i;
const KEYS = {
  time: /"@?(?:t|ts|time|timestamp|eventTime|startedDateTime)"/i,
  level: /"@?(?:level|severity)"/i,
  message: /"@?(?:msg|message)"/i,
};
const RECORD_KEY = /"@?(?:msg|message|level|severity|time|timestamp|ts|eventTime|error)"\s*:/i;
const SHORT_HEADER = 20_000;

/** Whether the text ends by opening a list with a name that exports give their records. */
export function namesList(opening: string): boolean {
  return LIST_KEY.test(opening);
}

/** Such a name is enough after a short header with no key of a record. Otherwise the first item decides. */
export function opensPlainList(header: readonly string[], length: number, opening: string): boolean {
  return (
    length < SHORT_HEADER &&
    !RECORD_KEY.test(header.join('')) &&
    !/"arrayValue"\s*:\s*\{\s*"values"\s*:\s*\[$/.test(opening)
  );
}

/** Whether an object with these keys before a list is a record itself. An export may have a time, a message or a level too. */
export function isRecordByKeys(
  keys: string,
  { isInList, opening }: { readonly isInList: boolean; readonly opening: string },
): boolean {
  const hasMessage = KEYS.message.test(keys);
  if (hasMessage && KEYS.level.test(keys)) return true;
  return KEYS.time.test(keys) && (isInList || (hasMessage && !namesList(opening)));
}

/** Rules out most other values without parsing them. */
export function mayBeRecord(json: string): boolean {
  return /\d[:/-]\d|\d{10}|level|sev/i.test(json);
}

/** A record says when, and what happened. */
export function looksLikeRecord(fields: readonly Field[]): boolean {
  const { roles, level } = rolesOf(fields);
  if (level && roles.message) return true;
  if (roles.carried && stampIn(roles.carried)?.date && /\p{L} +\p{L}/u.test(roles.carried)) return true;
  const guessed = guessRoles(fields);
  if (!(roles.time ?? roles.date ?? guessed.time)) return false;
  return Boolean(
    level ?? guessed.level ?? roles.message ?? roles.carried ?? roles.event ?? (roles.status && roles.target),
  );
}
