// Finds credentials by their own shape, or by their place in a URL or a command.
import { rewriteForLongText } from './patterns.js';
import { measureWord } from './sentences.js';
import { type Finding, findSecretsInValue, SESSION_COOKIE, type TextSpan } from './values.js';

/** The last group that matches is the secret; with no group, the whole match is. */
const SHAPES: readonly RegExp[] = [
  // A JWT, or any other JSON in Base64.
  /(?<![\w+-])eyJ[\w+-]{12,}(?:\.[\w+-]+){0,4}={0,2}/dg,
  /\b(?:[sr]k[-_](?:live|test|proj|ant)[-_][\w-]{10,}|sk-(?:[a-z]{2,8}-){0,2}\w{20}[\w-]*|(?:whsec|npm|hf|gsk|shpat|dop_v1)_[A-Za-z\d]{24,}|SG\.[\w-]{16,}\.[\w-]{16,}|GOCSPX-[\w-]{20,}|pypi-Ag[\w-]{30,}|gh[opsur]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|A[KS]IA[A-Z\d]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,})/dg,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*([\w+/=\s]+)/dg,
  /\b[Bb]earer[ +]((?=[a-z]{0,20}[A-Z\d_.~+/=-][\w-])[\w.~+/=-]{8,})/dg,
  /\bBasic ((?=[A-Za-z][a-z]{0,20}[A-Z\d])[A-Za-z\d+/]{8,}={0,2})/dg,
  /:\/\/(?:[^\s/:?#"'<>]{0,200}:([^\s/?#"<>]{1,500})|([\w%.~+=-]{1,500}))@/dg,
  /\/(?:[a-z-]{0,20}(?:reset|token|verify|invite|confirm|activate|magic|session|password|webhook)[a-z_-]{0,20})\/((?=[\w.~-]{0,100}\d)[\w.~-]{16,})/dgi,
  /hooks\.slack\.com\/services\/([\w/]+)|\/bot(\d+:[\w-]{20,})/dg,
  /\s(?:-u ?|--user[ =])(?:'[^\s:']{0,200}:([^'\n]+)|"[^\s:"]{0,200}:([^"\n]+)|(?!\d+:\d+\s)[^\s:]{0,200}:([^\s"\u2013-\u2026\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]+))/dg,
].map(rewriteForLongText);
const POWERSHELL_COOKIE =
  /\bNet\.Cookie(?:\]::new)?\(\s*["']([^"'\n]{0,200})["'],\s*["'](.{0,8192}?)["'](?:,\s*["']|\))/dgi;
const CURL_COOKIES =
  /\s(?:-b|--cookie)[ =]\$?(?:'(?=[^'\n]*=)([^'\n]+)|"(?=[^"\n]*=)((?:[^"\\\n]|\\.){1,16384})|(\S+=\S+))/dg;

export function* findShapedSecrets(text: string): Generator<Finding> {
  for (const shape of SHAPES) {
    for (const match of findMatches(shape, text)) {
      const { start, end } = toSpan(match);
      const isClosed = /[@"']/.test(text.charAt(end)) && /[:"']/.test(text.charAt(start - 1));
      yield { start, end: isClosed ? end : start + measureWord(text.slice(start, end), 'password'), sure: true };
    }
  }
  for (const match of findMatches(POWERSHELL_COOKIE, text))
    yield { ...toSpan(match), sure: SESSION_COOKIE.test(match[1] as string) };
  for (const match of findMatches(CURL_COOKIES, text)) {
    const { start, end } = toSpan(match);
    yield* findSecretsInValue('cookie', text.slice(start, end), start, true, !/["']/.test(text.charAt(end)));
  }
}

/**
 * Like `matchAll`, but searches first, because `matchAll` copies its pattern, which costs more than searching a short
 * text.
 */
function findMatches(pattern: RegExp, text: string): Iterable<RegExpExecArray> {
  return text.search(pattern) < 0 ? [] : text.matchAll(pattern);
}

function toSpan({ indices }: RegExpExecArray): TextSpan {
  const [start = 0, end = 0] = indices?.findLast((group) => group !== undefined) ?? [];
  return { start, end };
}
