import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { maskCredentials, Secrets } from '../../../loops/shared/http/secrets.js';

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
  ])('leaves %j alone', (text) => expect(maskCredentials(text)).toBe(text));

  it('finds a secret by its shape', () => {
    const jwt = `${base64('{"alg":"HS256"}')}.${base64('{"sub":"1"} ')}.c2lnbmF0dXJl`;
    for (const secret of [jwt, `ghp_${'a1'.repeat(18)}`]) expect(maskCredentials(`a ${secret} b`)).toBe('a [masked] b');
    expect(maskCredentials('/reset-password/0123456789abcdef01?x=1')).toBe('/reset-password/[masked]?x=1');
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
      { numRuns: 500 },
    );
  });

  it('sees through Base64, in both directions', () => {
    const secrets = new Secrets().learn(`Authorization: Basic ${base64(`al:${S}`)}`);
    expect(secrets.maskInPassing(`wrong: ${S}`)).toBe('wrong: [masked]');
    for (const lead of ['', 'a', 'ab']) expect(secrets.mask(base64(`${lead}${S}!`))).toContain('[masked-');
  });

  it("doesn't chase a script's words, or a path in a cookie", () => {
    const secrets = new Secrets().learn('Cookie: last=%2Fcheckout; site=shop.example.com');
    secrets.learnFromCode('t={token:"error",apiKey:"k3y0f7h35cr1p7"}');
    expect(secrets.mask('error at shop.example.com/checkout k3y0f7h35cr1p7')).toBe(
      'error at shop.example.com/checkout [masked-1]',
    );
  });

  it.each(['{"token":"', 'Set-Cookie: a=', 'token='])('takes megabytes after %j', (lead) => {
    expect(maskCredentials(lead + 'ab1'.repeat(3e6))).toBe(`${lead}[masked]`);
  });

  it("numbers equal values alike, and doesn't chase a cookie's ordinary word", () => {
    const text = 'Cookie: theme=dark; sid=k7Qp\nCookie: sid=m2Xr\n\ndark k7Qp';
    expect(new Secrets().learn(text).mask(text)).toBe(
      'Cookie: theme=[masked-1]; sid=[masked-2]\nCookie: sid=[masked-3]\n\ndark [masked-2]',
    );
  });
});
