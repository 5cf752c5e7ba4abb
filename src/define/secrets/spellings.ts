// The ways in which a person or a model may write a secret again.

const ONE_WORD = /^[\w=-]*$/;
/** From the first letter or digit to the last, with Base64's padding. */
const CORE = /[\p{L}\p{N}](?:.*[\p{L}\p{N}])?=*/su;
/** What comes before words that may belong to the sentence, as in `hunter2,thanks` and `hunter2 works`. */
const LEAD = /^(?=[^\s.,;?]*\d)(?=[^\s.,;?]*[a-z])[^\s.,;?]{6,}(?=[.,;?!]+[a-z]+$|&\w+$|[.,;?]? )/i;
const CARD = /(?<!\d)\d{4}([ -]?)\d{4}\1\d{4}\1\d{4}(?!\d)/g;
const GROUPED_NUMBER = /^\+?[\d ().-]{9,30}$/;

/**
 * Lists the spellings of a secret, starting with the secret itself. Punctuation at its ends may or may not belong to
 * it, so it is also listed without that.
 */
export function listSpellings(secret: string): Iterable<string> {
  if (ONE_WORD.test(secret) && !/^\d/.test(secret)) return [secret];
  const core = CORE.exec(secret)?.[0] ?? secret;
  const spellings = new Set([secret, core, LEAD.exec(core)?.[0] ?? core]);
  const digits = GROUPED_NUMBER.test(core) ? core.replace(/\D/g, '') : '';
  if (digits.length >= 9) spellings.add(digits);
  for (const [card] of core.matchAll(CARD))
    for (const separator of ['', ' ', '-']) spellings.add(card.match(/\d{4}/g)?.join(separator) ?? card);
  return spellings;
}
