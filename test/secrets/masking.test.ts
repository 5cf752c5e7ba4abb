// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the samples are code
import fc from 'fast-check';
import { maskSecrets, Secrets } from 'loopchart';
import { describe, expect, it } from 'vitest';

const S = 'zebraquartz';
const base64 = (text) => Buffer.from(text).toString('base64');

describe('masking', () => {
  it.each([
    'Authorization: Bearer @',
    'authorization:@',
    'Proxy-Authorization: Digest @',
    'X-Api-Key: @',
    'X-Amz-Security-Token: @',
    'Ocp-Apim-Subscription-Key: @',
    'Cookie: a=@; b=@',
    'Cookie: @',
    'Set-Cookie: id=@; Path=/; HttpOnly; SameSite=Lax',
    'Set-Cookie: a=@; Expires=Wed, 21 Oct 2026 07:28:00 GMT, b="@"; Secure',
    'https://me:@\u0040example.test/a',
    'https://example.test/cb?code=@&state=1#access_token=@',
    'https://example.test/a;jsessionid=@?page=2',
    'Referer: https://example.test/?api_key=@',
    'Location: /in?next=https%3A%2F%2Fa.test%2F%3Ftoken%3D@%26page%3D2',
    'user=al&user%5Bpassword%5D=@&go=1',
    'data=%7B%22password%22%3A%22@%22%7D',
    '{"user":{"newPassword" : "@"},"pin":"@"}',
    '{"tokens":["@","@"],"credentials":{"one":"@"},"page":"two"}',
    '{"body":"{\\"client_secret\\":\\"@\\"}"}',
    '{"pass\\u0077ord":"@"}',
    '[{"name":"password","value":"@"},{"value":"@","name":"apiKey"}]',
    '{"headers":{"cookie":"a=@; b=@"}}',
    '{"password":"@',
    '--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n@\r\n--b--',
    '<input type="hidden" name="csrf_token" value="@"><input value="@" name="_token">',
    '<meta name="csrf-token" content="@">',
    '<div data-x="{&quot;token&quot;:&quot;@&quot;}">',
    '<wsse:Password Type="text">@</wsse:Password>',
    "window.config = { apiKey: '@' };",
    `curl -H 'X-Auth: @' -H "Cookie: a=@" -u me:@ -b 'c=@' -d 'password=@' http://a.test`,
    'curl ^"http://a.test/^" ^\n  -H ^"Authorization: Bearer @^" ^\n  -b ^"a=@; b=@^" ^\n  -H ^"cookie: c=@^"',
    'curl ^"http://a.test/?a=1^&token=@^" --data-raw ^"^{^\\^"user^\\^":^\\^"al^\\^",^\\^"password^\\^":^\\^"@^\\^"^}^"',
    'curl.exe "http://a.test/" ^\r\n  --data-raw "user=al^&password=@"',
    '$session.Cookies.Add((New-Object System.Net.Cookie("cart", "@", "/", "a.test")))',
    'Invoke-WebRequest -Headers @example{\n"x-api-key"="@"\n} `\n-Body "{`"user`":`"al`",`"password`":`"@`"}"',
    ':authority\na.test\ncookie\na=@; b=@\naccept\n*/*\nauthorization\nBearer @\nx-api-key\n@',
    'Accept:\r\n*/*\r\nCookie:\r\na=@; b=@\r\nSet-Cookie:\r\n\r\nc=@; Path=/\r\nHost:\r\na.test',
    'Cookie\n\ta=@\nAuthorization\tBasic @',
    'username\nal\npassword\n@',
    '> GET / HTTP/2\n> cookie: a=@\n> \n< set-cookie: b=@; Path=/',
    'my password: @',
    'DB_PASSWORD=@',
  ])('hides the secret, and nothing else, in %j', (template) => {
    const fill = (value) => template.replace(/@(?!example)/g, value);
    // Nothing is learnt first, so each place must be found by itself.
    expect(new Secrets().maskInPassing(fill(S))).toBe(fill('[masked]'));
  });

  it.each([
    'Access-Control-Allow-Credentials: true',
    'WWW-Authenticate: Bearer error="invalid_token"',
    '{"error":"invalid_token","code":"CARD_DECLINED","token_type":"Bearer","expires_in":3600,"key":"colour"}',
    '{"author":"Al","shipping":"fast","max_tokens":100,"message":"The token is expired"}',
    'https://example.test/items?id=7&keyword=shoes&sort_key=name',
    'Content-Type: text/html; charset=utf-8',
    '"GET /download?file=../etc/passwd HTTP/1.1" 403',
    'GET /a?q=a%3b%20cat%20%2fetc%2fpasswd HTTP/1.1" 200',
    'Count the tokens: all of them.',
    'Cookies: how long do they bake?',
    'token = readToken()',
    'const token = await readToken(path);',
    'let password = input;',
    'token=read_token()',
    'password = request.form["password"]',
    "api_key = os.environ.get('API_KEY')",
    'const apiKey = process.env.API_KEY;',
    'function logIn(user: string, password: string) {}',
    'interface Login {\n  password: string;\n  token: token,\n}',
    'connect(password=password, token=self.token)',
    'headers: { Authorization: `Bearer ${token}` }',
    'curl -H "Authorization: Bearer $TOKEN" http://a.test',
    'secrets:\n  - name: db',
    'Password\n\nChoose a long one.',
    'git checkout -b "fix the login"',
  ])('leaves %j alone', (text) => expect(maskSecrets(text)).toBe(text));

  it.each([
    ['a.ts', "const API_KEY = '@';", 'k3y0f7h35cr1p7'],
    ['a.ts', 'const dbPassword: string = "@";', 'hunter2'],
    ['a.ts', "const key = process.env.API_KEY ?? '@';", 'k3y0f7h35cr1p7'],
    ['a.ts', "fetch(url, { headers: { Authorization: 'Bearer @' } });", 'k3y0f7h35cr1p7'],
    ['a.js', 'const stripe = new Stripe("@");', `sk_live_${'a1B2'.repeat(6)}`],
    ['a.py', 'SECRET_KEY = "@"', 'django-insecure-9#x!k(2v@q'],
    ['a.py', 'config["password"] = "@"', 'hunter2'],
    ['a.py', 'url = "postgres://app:@@example.test/db"', 'hunter2'],
    ['a.go', 'apiToken := "@"', 'k3y0f7h35cr1p7'],
    ['a.cs', 'var c = "Server=db;Password=@;";', 'hunter2'],
    ['a.yml', 'db:\n  image: postgres\n  password: @\n  port: 5432', 'postgres'],
    ['a.sh', 'export GITHUB_TOKEN=@', 'k3y0f7h35cr1p7'],
    ['a.json', '{"apiKey": "@"}', 'k3y0f7h35cr1p7'],
  ])('hides a clear secret in %s: %j', (file, template, secret) => {
    const fill = (value) => template.replace('@', () => value);
    expect(maskSecrets(fill(secret), { file })).toBe(fill('[masked]'));
  });

  it.each([
    ['a.ts', "const token = 'identifier'; const tokenType = 'bearer'; let key = 'user-profile-v2';"],
    ['a.ts', 'let secret: Uint8Array = base64Secret;\n  token: token2,\npassword = hashed'],
    ['a.ts', "const labels = { password: 'Enter your password', PASSWORD: 'password', secret: 'JWT_SECRET' };"],
    ['a.ts', "fetch(url, { credentials: 'include' }); const MAX_TOKENS = 4096;"],
    ['a.py', 'url = f"postgres://{user}:{password}@db/app"'],
    ['a.yml', 'password: ${{ secrets.DB }}\ntoken: <your token>\nsecretName: tls'],
    ['a.md', 'Token: a word or a part of one.\nPassword: at least 12 characters.\nUse `https://user:password@host`.'],
    ['a.json', '{"tokens": ["let", "x"], "js-tokens": "^4.0.0", "jsonwebtoken": "9.0.2"}'],
  ])('leaves %s alone: %j', (file, text) => expect(maskSecrets(text, { file })).toBe(text));

  it("knows a secret without the shell's escapes", () => {
    const secrets = new Secrets();
    secrets.mask('curl ^"http://a.test^" -b ^"a=x^%^3Dy^&z^"');
    expect(secrets.save().numbered).toEqual(['x%3Dy&z']);
  });

  it('finds a secret by its shape', () => {
    const jwt = `${base64('{"alg":"HS256"}')}.${base64('{"sub":"1"} ')}.c2lnbmF0dXJl`;
    for (const secret of [jwt, `ghp_${'a1'.repeat(18)}`]) expect(maskSecrets(`a ${secret} b`)).toBe('a [masked] b');
    expect(maskSecrets('/reset-password/0123456789abcdef01?x=1')).toBe('/reset-password/[masked]?x=1');
  });

  it('hides a known secret however it is echoed', () => {
    const secret = fc.string({ unit: fc.constantFrom(...'abcXYZ019 &"\\/+=<é密'), minLength: 4, maxLength: 20 });
    const encodings = [
      (text) => text,
      encodeURIComponent,
      (text) => encodeURIComponent(encodeURIComponent(text)),
      (text) => new URLSearchParams({ q: text }).toString(),
      (text) => JSON.stringify(JSON.stringify(text)),
      (text) => text.replace(/[&"<]/g, (character) => `&#${character.charCodeAt(0)};`),
    ];
    fc.assert(
      fc.property(secret, fc.constantFrom(...encodings), (middle, encode) => {
        const password = `QQ${middle}WW`;
        const secrets = new Secrets().learn(JSON.stringify({ password }));
        expect(secrets.mask(`you sent ${encode(password)}.`)).not.toMatch(/QQ|WW/);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('sees through Base64, in both directions', () => {
    const secrets = new Secrets().learn(`Authorization: Basic ${base64(`al:${S}`)}`);
    expect(secrets.maskInPassing(`wrong: ${S}`)).toBe('wrong: [masked]');
    for (const lead of ['', 'a', 'ab']) expect(secrets.mask(base64(`${lead}${S}!`))).toContain('[masked-');
  });

  it("doesn't chase a script's words, or a path in a cookie", () => {
    const secrets = new Secrets().learn('Cookie: last=%2Fcheckout; site=shop.example.com');
    secrets.learn('t={token:"error",apiKey:"k3y0f7h35cr1p7"}', { file: 'app.js' });
    expect(secrets.mask('error at shop.example.com/checkout k3y0f7h35cr1p7')).toBe(
      'error at shop.example.com/checkout [masked-1]',
    );
  });

  it.each(['{"token":"', 'Set-Cookie: a=', 'token=', 'Bearer ', 'password: '])('takes megabytes after %j', (lead) => {
    expect(maskSecrets(lead + 'ab1'.repeat(3e6))).toBe(`${lead}[masked]`);
  });

  it('takes a token of megabytes that only its shape gives away', () => {
    expect(maskSecrets(`eyJ${'ab1'.repeat(3e6)}`)).toBe('[masked]');
  });

  it("numbers equal values alike, and doesn't chase a cookie's ordinary word", () => {
    const text = 'Cookie: theme=dark; sid=k7Qp\nCookie: sid=m2Xr\n\ndark k7Qp';
    expect(new Secrets().learn(text).mask(text)).toBe(
      'Cookie: theme=[masked-1]; sid=[masked-2]\nCookie: sid=[masked-3]\n\ndark [masked-2]',
    );
  });
});
