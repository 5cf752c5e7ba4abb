// Recognises values that stand where a secret would but are none, such as code, a placeholder or a label.
import { isPassword, looksSecret } from './names.js';
import type { Field } from './values.js';

/**
 * In `traffic` (requests, logs, messages), a secret's name is enough. In a `document`, the value must look like a
 * secret too. In `code` it must also be a literal.
 */
export type TextKind = 'traffic' | 'document' | 'code';

const TRAFFIC_FILE = /\.(?:har|http|rest|log(?:\.\d+)?)(?:\.gz)?$/i;
const CODE_FILE =
  /\.(?:[cm]?[jt]sx?|vue|svelte|pyi?|rb|php|go|rs|java|kts?|scala|groovy|swift|dart|cs|fs|[ch](?:pp|c)?|mm?|lua|p[lm]|r|jl|exs?|erl|hs|ml|clj|zig|sql|tf|proto|graphql)$/i;

const PLACEHOLDER =
  /^(?:\$\{[^}]*\}?|\$\(.*|\$[A-Z_]+|\$[a-z_]+|\$env:\w+|#?\{\{?[^{}"]*\}?\}?|%\w+%|%[sv]|\[(?:masked|hidden)(?:-\d+)?\]|\*{3,}|\.{3}|…)$/;
const KEYWORD =
  /^(?:await|new|function|async|lambda|typeof|null|nil|None|undefined|[Tt]rue|[Ff]alse|[Ss]tring|str|bytes|number|int|bool|boolean|any|unknown)[;:,)|[\]]*$/;
/** Matches a function call or an index, even if a quote or a space has cut it short. */
const CALL =
  /^[!(]*(?:[a-z_$][\w$]*|[A-Z]\w*(?=[.:]|\(\)|[([]$)|Optional)(?:(?:\??\.|->|::)[\w$]+)*[([](?:[\w$.,()[\]{}=]*[)\],;]|[a-z_.]*)$/;
const MEMBER =
  /^\$?(?:this|self|process|import|os|env|config|cfg|conf|settings|options|opts|props|params|args|req|request|res|response|ctx|user|data|body|vars?)(?:(?:\??\.|->)[A-Za-z_]\w*)+[!;,)]*$/;
/** Matches an ordinary sentence, such as may follow the heading "Cookies:". */
const SENTENCE = /^(?:[A-Za-z]{1,3}(?: [A-Za-z']{1,12},?){2,30}[.!]?|[A-Za-z', ]{1,200}\?)$/;
const DECLARATION = /\b(?:const|let|var|val|final|return) $|\b(?:this|self)\.$/;
const EXAMPLE =
  /^[<[].*[>\]]$|\$\{|\{\{|^\{.*\}|%s|^(?:your|my)[-_ ].*[-_ ]here$|^your[-_ ]|^x{3,}$|^(?:change-?me|required|optional|string|include|same-origin|hidden|text|none|null|true|false)$/i;
/** Matches values that only point to a secret: the name of a field or a variable, a path, or a label. */
const NAMES_A_SECRET =
  /^(?:[A-Z][A-Z\d]*(?:_[A-Z\d]+)+|[.~]{0,2}\/[a-z\d/._-]*|https?:\/\/.*|(?:(?:new|old|current|confirm|user|client|db)[-_ .]?)?(?:[Pp]ass(?:word|wd)?|[Ss]ecret):?)$/;

export function classifyFile(name: string): TextKind {
  if (TRAFFIC_FILE.test(name)) return 'traffic';
  return CODE_FILE.test(name) ? 'code' : 'document';
}

/** Whether a value that was found by its shape, or by this field's name, counts as a secret in this kind of text. */
export function isSecretValue(value: string, field: Field | undefined, kind: TextKind): boolean {
  if (!value || isStandIn(value, field) || (field?.uncut && isStandIn(field.uncut, field))) return false;
  const phrase = (/^[A-Za-z][a-z]{0,9}$/.test(value) && field?.uncut) || value;
  if (field?.isBare && SENTENCE.test(phrase) && !/authorization|passphrase/i.test(field.name)) return false;
  if (kind === 'traffic') return true;
  if (EXAMPLE.test(value.slice(0, 200)) || NAMES_A_SECRET.test(value)) return false;
  if (!field) return true;
  if (kind === 'document' && /^(?:(?:set-)?cookie|(?:proxy-)?authorization)$/i.test(field.name))
    return /^\S+$/.test(value) && !(field.uncut && /^[A-Za-z]+$/.test(value));
  // In code, a value without quotes is an identifier, even if it has a digit as `token2` and `Uint8Array` do.
  if (kind === 'code' && field.isBare && !field.isInString) return false;
  const isInSentence = field.isBare && (field.uncut || /[a-z] $/.test(field.lead)) && /^[A-Za-z]+[.,]?$/.test(value);
  return !isInSentence && isPlausible(field.name, value);
}

function isStandIn(value: string, field: Field | undefined): boolean {
  return value.length < 200 && (PLACEHOLDER.test(value) || (field?.isBare === true && isCode(value, field)));
}

/**
 * Whether a value could be the secret that its name suggests. A password may be any word, but a token or a key has to
 * look random.
 */
export function isPlausible(name: string, value: string): boolean {
  if (/\s/.test(value)) return /passphrase$|^[A-Z_]*PASSWORD$/.test(name) && !value.includes('\n');
  if (isPassword(name)) return value.length >= 4 && /^[!-~]+$/.test(value) && /\w/.test(value);
  if (!/^[\w.~+/=:%-]+$/.test(value)) return false;
  // Most things that are only called a key are ids, such as `user-profile-v2`.
  const isSurelyNamed = /token|secret|auth|cookie|cred|(?:api|access|private|license|signing|encryption).?key/i.test(
    name,
  );
  if (!isSurelyNamed) return looksSecret(value) && /\d[a-z]+\d/i.test(value) && value.length >= 16;
  if (/\d/.test(value)) return value.length >= 8 && !/^[\d.~]+$/.test(value);
  return (
    /(?:key|token|authorization)$/i.test(name) && value.length >= 16 && !/^[a-z]+(?:[A-Z_][a-z]+){1,3}$/.test(value)
  );
}

function isCode(value: string, { name, lead }: Field): boolean {
  if (KEYWORD.test(value) || CALL.test(value) || MEMBER.test(value) || value.startsWith('`')) return true;
  if (!/^[A-Za-z_$][A-Za-z_$.]*[;,)]*$/.test(value)) return false;
  const isPassedOn = value.replace(/^.*\.|[;,)]+$/g, '').toLowerCase() === name.replace(/^.*\./, '').toLowerCase();
  return isPassedOn || DECLARATION.test(lead) || DECLARATION.test(name.replace(/\w+$/, ''));
}
