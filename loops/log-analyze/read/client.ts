const IPV4 = String.raw`(?<![\w.-]|[a-z]{3}(?<!udp|tcp|tls)/)(?!0\.)\d{1,3}(?:\.\d{1,3}){3}(?!\.?\w)`;
const IPV6 = String.raw`(?<![\w:.])(?!(?:0:){7}0)(?:[\da-f]{1,4}(?::[\da-f]{1,4}){7}|(?:[\da-f]{1,4}:){1,6}:(?:[\da-f]{1,4}(?::[\da-f]{1,4}){0,5})|::1)(?![\w.])`;
// Not after a name and a slash, where it is a version: Chrome/120.0.0.0.
const ADDRESS = new RegExp(`${IPV4}|${IPV6}`, 'gi');
const LEAD_IN = String.raw`"?(?:[ =]|: ?|:\t+)['"[(<]?(?:IPV4/\w{3})?/?(?:::ffff:)?$`;
const OF_SERVER = new RegExp(
  String.raw`(?:\b(?:lip|to|on|via|host|dst|laddr|I)|(?:local|server|dest|destination|dst|upstream|backend|target|listen|host)[\w.-]{0,8})${LEAD_IN}`,
  'i',
);
const OF_CLIENT = new RegExp(
  `(?:from|von|desde|depuis|client|rhost|remote|peer|ip|addr|address|src|source)${LEAD_IN}`,
  'i',
);
const PRIVATE = /^(?:10\.|127\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|::1$|f[cd])/i;
/** Much cheaper than `ADDRESS`. */
const MAY_HAVE_ADDRESS = /\d\.\d+\.\d|:[\da-f]*:|rhost=/i;
const SEARCHED_LENGTH = 2000;
const NAMED = 8;

export function addressIn(text: string): string | undefined {
  ADDRESS.lastIndex = 0;
  return ADDRESS.exec(text)?.[0];
}

/** The client among the addresses of a message, by the words before each. */
export function clientIn(message: string): string | undefined {
  const text = message.slice(0, SEARCHED_LENGTH);
  if (!MAY_HAVE_ADDRESS.test(text)) return undefined;
  let client: string | undefined;
  let best = 0;
  ADDRESS.lastIndex = 0;
  for (let match = ADDRESS.exec(text); match; match = ADDRESS.exec(text)) {
    const score = scoreOf(match[0], text.slice(Math.max(0, match.index - 32), match.index));
    // Of named ones the last: a client chooses the user name that comes before its address.
    if (score > best || score === NAMED) [client, best] = [match[0], score];
  }
  // PAM gives a name where it can.
  return client ?? /\brhost=([a-z\d][\w.-]{2,200})/i.exec(text)?.[1];
}

function scoreOf(address: string, before: string): number {
  if (/rhost=$/.test(before)) return NAMED;
  if (/(?:for|from|by|connecting) host ['[]?$/i.test(before)) return NAMED;
  // A host's name may have "server" in it: mail.myserver.net [192.0.2.1].
  if (/\w\.[a-z]+ \[$|(?:^|: )Host $/.test(before)) return 4;
  if (OF_SERVER.test(before) || before.endsWith('://')) return 0;
  // In mail logs, this is what the client calls itself.
  if (/(?:\(\[|helo=<?\[?)$/i.test(before)) return 1;
  if (OF_CLIENT.test(before)) return NAMED;
  return (before.endsWith('[') ? 4 : 2) + (PRIVATE.test(address) ? 0 : 1);
}

/** Behind a proxy of one's own, the client is the last address that the proxies didn't add themselves. */
export function behindProxy(peer: string | undefined, forwardedFor: string | undefined): string | undefined {
  if (!forwardedFor || (peer && !PRIVATE.test(peer))) return peer;
  const hops = forwardedFor.match(ADDRESS) ?? [];
  return hops.findLast((hop) => !PRIVATE.test(hop)) ?? hops[0] ?? peer;
}
