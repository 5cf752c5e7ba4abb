// Which names of headers, fields and parameters hold a credential.

/** Chinese names, each with the English name that it is treated as. */
export const TRANSLATED: Readonly<Record<string, string>> = {
  密码: 'password',
  密碼: 'password',
  口令: 'password',
  密钥: 'api_key',
  秘钥: 'api_key',
  密鑰: 'api_key',
  金鑰: 'api_key',
  令牌: 'token',
  验证码: 'otp',
  驗證碼: 'otp',
};

/** Every secret name has one of these in it, so a scan needs to look only here. */
export const NAME_HINT = new RegExp(
  `pass|pw|secret|token|key|cred|cookie|auth|sess|sid|sig|[cx]srf|jwt|bearer|otp|pin|cv[cv]|ssn|code|ticket|saml|assertion|hmac|card|nonce|${Object.keys(TRANSLATED).join('|')}`,
  'gi',
);

const ANYWHERE =
  /passw|passphrase|passcode|secret|token|credential|cookie|authori[sz]ation|[cx]srf|jwt|signature|sess(?:ion)?(?:id|key)|(?:api|access|private|auth|app)key|saml(?:response|request)|codeverifier|cardn(?:umber|o$)|creditcard|(?:auth|mfa|2fa|otp|sms|verification|recovery|backup|security|reset|device|access|pin)codes?$/;
const LAST_WORD =
  /(?:^| )(?:pass|pwd?|auth|oauth|authentication|creds|sess|session|sid|sig|bearer|t?otp|pin|cv[cv]|ssn|assertion|hmac|wpnonce)(?: ?\d| value| hash| confirm(?:ation)?)?$| keys?$/;
/**
 * Matches names that only describe a credential, such as `token_type`. Their values stay, since people debug with them.
 */
const HARMLESS =
  /^access control |(?:^| )(?:sort|primary|foreign|cache|partition|public|idempotency|websocket) key$|(?:page|paging|pagination|continuation|cursor|next|sync) token$|^(?:max|total|prompt|completion|input|output) tokens$| (?:type|ur[il]|endpoint|count|length|method|algorithm|policy|enabled|required|expired|expiry|expires(?: in| at)?|ttl|error|status)$/;
/** Matches names that hold a credential in a query or a form, but mostly something else in JSON. */
const AMBIGUOUS = /^(?:key|code|ticket)$/;

export function classifyName(name: string): 'secret' | 'ambiguous' | undefined {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/[^a-z\d]+/g, ' ')
    .trim();
  if (HARMLESS.test(words)) return undefined;
  if (ANYWHERE.test(words.replaceAll(' ', '')) || LAST_WORD.test(words)) return 'secret';
  return AMBIGUOUS.test(words) ? 'ambiguous' : undefined;
}

/** Whether a person chooses this field's value, so that it may be any word, with any punctuation. */
export function isPassword(name: string): boolean {
  return /(?:passw(?:or)?d|pass|pwd|passphrase|secret(?:_?key)?)["'\]]*$/i.test(name);
}

/** Whether a value is a one-time code, or looks as if it was drawn at random. */
export function looksSecret(value: string): boolean {
  return /^\d{6}$/.test(value) || (value.length >= 12 && !/\s/.test(value) && /\d/.test(value) && /[a-z]/.test(value));
}
