import type { AttackType } from './candidate.js';

export interface Signature {
  readonly type: AttackType;
  readonly name: string;
  /** Hostile wherever it stands. */
  readonly anywhere?: RegExp;
  /** Hostile from a client, but everyday text in a query log, a build log or a cron log. */
  readonly inRequest: RegExp;
}

// Every repeat is bounded, so that matching is linear. They run on decoded text, with single spaces.
const anyOf = (...patterns: readonly RegExp[]): RegExp =>
  new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

export const SIGNATURES: readonly Signature[] = [
  {
    type: 'sql_injection',
    name: 'SQL injection',
    anywhere: anyOf(
      // Query builders write `= 'open' AND 1=1`, but they don't compare two equal strings.
      /(?:['"]\){0,3} ?(?:or|and) \(?['"]|['"](?<!(?:[=<>(,]|like) ?'[^']{0,80}')\){0,3} ?(?:or|and) \(?)(\w{1,10})['"]? ?= ?['"]?\1\b/,
      /\bor 1 ?= ?1 ?(?:--|#)/,
      /'(?<!(?:[=<>(,]|like) ?'[^']{0,80}')\){0,3} ?(?:union (?:all )?select\b|; ?(?:drop table|exec xp_)|(?:or|and) (?:pg_)?sleep\()/,
      /\bunion (?:all )?select (?:null,|1,2|@@|[\w, ]{0,60}\bpassw(?:or)?d\b)/,
      /\bunion (?:all )?select [^;]{0,120}(?:--|#) ?(?:$|['"-])/,
      /; ?drop table \w{1,40} ?;? ?--/,
      /\badmin' ?(?:--|#)/,
    ),
    inRequest: anyOf(
      /\bunion (?:all |distinct )?select ?(?:null\b|[\d*@('"]|[\w.]{1,40}(?: ?[,(]| from \w{1,40}(?:$|[-#;&.]| where)))/,
      /['"\d)] (?:or|and) \(?['"]?\w{1,10}['"]? ?[=<>] ?['"]?\d/,
      /\b(?:pg_sleep|sleep|benchmark|extractvalue|updatexml|load_file) ?\( ?[\d'n]/,
      /\bwaitfor delay '|\binformation_schema\.|\bxp_cmdshell\b/,
      /['\d)] ?; ?(?:drop (?:table|database)|delete from|insert into|update \w{1,40} set|exec) /,
      /\w'\){0,3} ?(?:order by \d{1,3} ?)?--(?:$|[ &-])/,
      /['\d] (?:and|or) \(select /,
    ),
  },
  {
    type: 'xss',
    name: 'cross-site scripting',
    anywhere: anyOf(
      /(?:<script[^>]{0,80}>|\bon[a-z]{3,16} ?= ?['"]?|javascript:) ?(?:alert|prompt|confirm|eval) ?[(`]/,
      /<script[^>]{0,80}>[^<]{0,200}document\.(?:cookie|location)/,
    ),
    inRequest:
      /<\/?script\b|<(?:iframe|svg)[ /]|<[a-z]{1,10}[ /][^>]{0,200}\bon[a-z]{3,16} ?=|= ?javascript:[\w.]{1,40}\(|['"] on[a-z]{3,16}=/i,
  },
  {
    type: 'command_injection',
    name: 'command injection',
    anywhere: anyOf(
      /(?:[;|`]|&&|\$\() ?cat(?: |\$\{IFS\})\/etc\/(?:passwd|shadow)\b/,
      /\$\{(?:jndi:|\$\{(?:lower|upper|env|::-))/,
      /(?:;|&&) ?rm -rf \/(?:$|[ "'*])/,
      /\(\) ?\{ ?:; ?\} ?;/,
      /sh -i ?>& ?\/dev\/tcp\/|\bnc [^;|]{0,60}-e \/bin\/(?:ba)?sh/,
    ),
    inRequest: anyOf(
      /(?:[;|`\n]|&&|\$\() ?(?:\/(?:usr\/)?bin\/)?(?:cat|ls|rm|wget|curl|nc|bash|sh|chmod|ping|sleep|echo|uname|nslookup|powershell|python3?|perl)(?: [-/\w'"]|\$\{?IFS)/,
      // Not "|id" or ";id=": lists of fields and matrix parameters have those.
      /(?:[;|`]|&&|\$\() ?(?:whoami|ifconfig|ipconfig)\b|(?:[;`]|&&|\$\(|\| ) ?(?:id|ls|pwd|uname)(?:$|[&;`)#])/,
      /\b(?:system|shell_exec|passthru) ?\(['"$]|[=/]cmd\.exe\b|\/bin\/(?:ba)?sh\b/,
    ),
  },
  {
    type: 'path_traversal',
    name: 'path traversal',
    anywhere:
      /\.\.[/\\]{1,4}(?:etc\/(?:passwd|shadow|hosts)\b|proc\/self\/|windows[/\\]{1,2}(?:win\.ini|system32)|boot\.ini)/i,
    inRequest: /\.\.[/\\]{1,4}\.\.[/\\.]|\/\.\.;\/|=(?:file:\/\/)?\/etc\/(?:passwd|shadow)\b/i,
  },
  {
    type: 'probe',
    name: 'a probe for secret files',
    inRequest:
      /^[A-Z]{3,8} [^?]{0,200}\/(?:\.(?:env|git\/(?:config|HEAD)|aws\/|ssh\/|htpasswd)|wp-config\.php|phpinfo\.php)/,
  },
];

/** The plus of a time zone hides nothing. */
const ENCODED = /[%\\\t\u00a0]|\+(?!\d{4}\]|\d\d:\d\d)|\/\*| {2}/;
const ESCAPE = /%u([\da-f]{4})|%([\da-f]{2})|\\x([\da-f]{2})|\\u([\da-f]{4})|\\(["/])/gi;

/** Undoes the encodings that hide a payload, double URL-encoding too. Only ASCII matters to a signature. */
export function decoded(text: string): string {
  if (!ENCODED.test(text)) return text;
  let plain = text;
  for (let round = 0; round < 3 && /[%\\]/.test(plain); round++) {
    plain = plain
      .replace(/%c0%a([ef])/gi, '%2$1')
      .replace(
        ESCAPE,
        (_, wide, byte, hex, unicode, quoted) =>
          quoted ?? String.fromCharCode(Number.parseInt(wide ?? byte ?? hex ?? unicode, 16)),
      );
  }
  return plain.replace(/[+\t\u00a0]|\/\*[^*]{0,40}\*\//g, ' ').replace(/ {2,}/g, ' ');
}
