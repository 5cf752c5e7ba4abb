import fc from 'fast-check';
import { maskSecrets, Secrets } from 'loopchart';
import { describe, expect, it } from 'vitest';
import { findRemovedSpans } from '../../src/define/secrets/removed.js';
import { RunSecrets } from '../../src/define/secrets/run-secrets.js';

const oneOf = (...values) => fc.constantFrom(...values);
const drawn = (minLength, maxLength) =>
  fc.string({ unit: oneOf(...'abcdxyzKQZ0123789'), minLength, maxLength }).map((middle) => `q${middle}7Z`);
const wrapped = (...pairs) => oneOf(...pairs).map((pair) => pair.split('@'));

/** Each has `@` for the secret. */
const FIELDS = [
  'password=@',
  'password: @',
  'DB_PASSWORD=@',
  'api_key=@',
  'X-Api-Key: @',
  'Authorization: Bearer @',
  'Authorization: @',
  'Bearer @',
  'Cookie: sid=@',
  'https://example.test/a?access_token=@',
  'curl -u me:@',
];
const english = {
  opening: oneOf('', 'Hello. ', 'Why does it fail when I send ', 'Look:\n'),
  statement: oneOf(
    'My password is @',
    'the password for db1 is @',
    'my password is: @',
    'I changed the password to @',
    'the token is @',
    'my API key is @',
    '**Password:** @',
  ),
  quotes: wrapped('@', '@', '"@"', "'@'", '`@`', '“@”', '(@)', '**@**', '<@>', '[@]'),
  brackets: wrapped('@', '@', '(@)', '`@`', '"@"', '“@”', '[@]', '**@**'),
  ending: oneOf(
    '',
    '.',
    '?',
    '. Can you log in?',
    ', host=db1',
    ', and it fails.',
    '; is that right?',
    '... or is it?',
    ' to the orders API?',
    ' (the old one) fails.',
    '—is that right?',
    '.\nThanks',
  ),
};
const chinese = {
  opening: oneOf('', '你好，', '请用', '我发送了 '),
  statement: oneOf(
    '我的密码是@',
    '密码为@',
    '密码：@',
    '密码:@',
    '密码 @',
    '密码@',
    '令牌是 @',
    'token是@',
    'API key：@',
    '密碼改成@',
  ),
  quotes: wrapped('@', '@', '“@”', '「@」', '（@）', '【@】', '`@`'),
  brackets: wrapped('@', '@', '（@）', '“@”', '「@」', '`@`'),
  ending: oneOf(
    '',
    '。',
    '，为什么报错？',
    '！请帮我看看',
    '；主机是db1',
    '、用户是ann',
    '登录不了',
    ',帮我看看',
    ' 为什么不行？',
    '……',
  ),
};

/** A sentence with `@` for its secret. */
const sentenceIn = ({ opening, statement, quotes, brackets, ending }) =>
  fc
    .tuple(
      opening,
      fc.oneof(
        fc.tuple(statement, quotes).map(([said, [open, close]]) => said.replace('@', `${open}@${close}`)),
        fc.tuple(oneOf(...FIELDS), brackets).map(([field, [open, close]]) => open + field + close),
      ),
      ending,
    )
    .map((parts) => parts.join(''));

/** What each masker makes of `repeat`, once it has seen `said`. */
function repeatsAfter(said, repeat) {
  const run = new RunSecrets().learnSaid(said, maskSecrets(said));
  const saved = new Secrets(new Secrets().learn(said).save());
  return [
    maskSecrets(`${said}\n\n${repeat}`).split('\n').at(-1),
    saved.mask(repeat),
    run.mask(repeat),
    run.maskRedacted(repeat),
    new RunSecrets().learnSaid(said).mask(repeat),
  ].map((text) => text.replace(/\[(?:masked|hidden)(?:-\d+)?\]/g, '@'));
}

describe.each([
  ['English', english],
  ['Chinese', chinese],
])('a secret in a sentence in %s', (_language, parts) => {
  it('is hidden wherever it is repeated, and the rest of the sentence stays', () => {
    const repeats = oneOf('I tried @ just now', 'Is it @, or not?', '我用@登录了', '["@"]');
    fc.assert(
      fc.property(sentenceIn(parts), drawn(10, 30), repeats, (sentence, secret, repeat) => {
        const said = sentence.replace('@', secret);
        const masked = maskSecrets(said);
        // A password that ends a line of its own keeps its last character, as in a settings file.
        const isSetting = /^(?:DB_)?password(?:=|: )@[.?]$/im.test(sentence);
        expect(masked).toBe(sentence.replace(isSetting ? /@./ : '@', '[masked]'));
        expect(maskSecrets(masked)).toBe(masked);
        expect(new Set(repeatsAfter(said, repeat.replace('@', secret)))).toEqual(new Set([repeat]));
      }),
      { seed: 25, numRuns: 1_000 },
    );
  });
});

it.each([
  'Is @ my password?',
  'Hello. Was "@" really my old password, or not?',
  '@ is my password.',
  'It fails (@ is the password for db1).',
  'I think `@` is our API key',
  '@ is my token, and it fails.',
  'Is “@" my password?',
  'Is (@) my password?',
  'Is <@> my password?',
  '**@** is my password.',
  '『@』是我的密码',
  '@是我的密码吗？',
  '请问“@”是不是我的密码？',
])('hides a secret that stands before its name, and its repeats: %s', (sentence) => {
  fc.assert(
    fc.property(drawn(10, 30), (secret) => {
      const said = sentence.replace('@', secret);
      expect(maskSecrets(said)).toBe(sentence.replace('@', '[masked]'));
      expect(new Set(repeatsAfter(said, `I tried ${secret} just now`))).toEqual(new Set(['I tried @ just now']));
    }),
    { seed: 25, numRuns: 50 },
  );
});

describe('a password that ends in punctuation', () => {
  it('is hidden with it and without it', () => {
    const sentence = oneOf(
      'My password is @',
      'password=@',
      'use password=@ here',
      'password: "@"',
      '密码是@，对吗',
      'a password: @ b',
    );
    const word = fc.oneof(oneOf('hunter2', 'Summer24'), drawn(1, 12));
    fc.assert(
      fc.property(sentence, word, oneOf(...'!.?,:)#$*', '!!', '!.'), (template, bare, mark) => {
        const said = template.replace('@', () => bare + mark);
        for (const text of [maskSecrets(said), ...repeatsAfter(said, `Not ${bare}${mark} nor ${bare} then`)])
          expect(text).not.toContain(bare);
      }),
      { seed: 25, numRuns: 500 },
    );
  });

  it.each(['password=abc.', 'My password is "abc."', '密码是abc.'])('is so even if it is short: %s', (said) => {
    expect(new Set(repeatsAfter(said, 'abc. or abc, not abcd'))).toEqual(new Set(['@ or @, not abcd']));
  });
});

it.each([
  ['My password is hunter2! Help.', 'My password is @ Help.'],
  ['Is "open sesame" my password? Is hunter2! my PIN?', 'Is "@" my password? Is @ my PIN?'],
  ['Is sunshine my password?', 'Is @ my password?'],
  ['My password is sunshine.', 'My password is @.'],
  ['My password is "open sesame", I think.', 'My password is "@", I think.'],
  ['Use password=Tr0ub4dor&3, or API key: k7Qp9x2m.', 'Use password=@, or API key: @.'],
  ['X-Api-Key: ZEBRAquartz to the orders API?', 'X-Api-Key: @ to the orders API?'],
  ['password=hunter2,host=db1', 'password=@,host=db1'],
  ['password: correct horse battery staple', 'password: @'],
  ['password: blue42 horse staple', 'password: @'],
  ['password=pass密码123', 'password=@'],
  ['?password=hunter2.&a=1', '?password=@&a=1'],
  ['Authorization: SSWS 00a1b2c3d4 gives a 401.', 'Authorization: @ gives a 401.'],
  ['Authorization: Digest username="a b", response="6629fae4" is refused.', 'Authorization: Digest @ is refused.'],
  ['Cookie: a=1; sid=k7Qp9 is sent; why a 401?', 'Cookie: a=@; sid=@ is sent; why a 401?'],
  ['验证码是4821，密码是sunshine。', '验证码是@，密码是@。'],
])('masks %j', (text, masked) => expect(maskSecrets(text)).toBe(masked.replaceAll('@', '[masked]')));

it.each([
  'My password is incorrect.',
  'My password is too short, and the token is expired.',
  'The password is 8-20 characters long, and is case-sensitive.',
  'Send the token to server12 first.',
  'What is my password?',
  'My birthday is my password.',
  'The trouble is probably my password.',
  'Is something my password?',
  'It is perhaps my password, or it was because my password for it expired.',
  'Is this still my password?',
  'Is **this** my password?',
  'Is 1Password my password manager?',
  'argon2id is the password hash, and field12 is the token.',
  'The problem is my password.',
  '密码是什么？我忘记密码了。',
  '密码：至少8位',
  '密码为8-20位，token是JWT格式。',
])('leaves %j alone', (text) => expect(maskSecrets(text)).toBe(text));

it.each(['Authorization: Bearer @ and then ', 'password=@然后', '密码是@，'])(
  'finds every secret on a long line of %j',
  (piece) => {
    const line = (fill) => Array.from({ length: 2_000 }, (_, n) => piece.replace('@', fill(n))).join('');
    expect(maskSecrets(line((n) => `k${n}x7Qp9z`))).toBe(line(() => '[masked]'));
  },
);

describe("what a loop's own redact took", () => {
  const VALUES = [
    'ann@example.com',
    'card.email@b.example.org',
    '4111 1111 1111 1111',
    '+1 (555) 010-7788',
    '张三丰',
    '13800138000',
  ];
  const pattern = new RegExp(VALUES.map((value) => value.replace(/[+().]/g, '\\$&')).join('|'), 'g');
  const taken = (text, redacted) => findRemovedSpans(text, redacted).map(({ start, end }) => text.slice(start, end));

  it('is learnt value by value, whatever stands in its place', () => {
    const between = oneOf(', ', ' or ', '、', '和', '\n', '. My email at example.com is ', ' (a card) ', '，卡号是');
    const label = oneOf('[email]', '[a card]', '<PII>', '***', 'REDACTED', '[卡号]', '█');
    const pieces = fc.array(fc.tuple(between, oneOf(...VALUES)), { minLength: 1, maxLength: 6 });
    fc.assert(
      fc.property(pieces, label, oneOf('', '.', '。', ', thanks'), (pairs, mask, ending) => {
        const text = `Hi${pairs.flat().join('')}${ending}`;
        expect(taken(text, text.replace(pattern, mask))).toEqual(pairs.map(([, value]) => value));
      }),
      { seed: 25, numRuns: 1_000 },
    );
  });

  it.each([
    ['Pay with 4111 1111 1111 1111 now', 'Pay with **** **** **** 1111 now', ['4111 1111 1111']],
    ['Pay with 4111 2222 3333 4444 now', 'Pay with a card now', ['4111 2222 3333 4444']],
    ['To ann@example.com now', 'To ***@***.*** now', ['ann@example.com']],
    ['To a@x.io or b@y.io and c@z.io.', 'To  or  and .', ['a@x.io', 'b@y.io', 'c@z.io']],
    ['It is ID12345678.', 'It is ID[number].', ['12345678']],
    ['a  b', 'a b', []],
  ])('in %j, given %j', (text, redacted, values) => expect(taken(text, redacted)).toEqual(values));

  it('is learnt from a long list', () => {
    const all = Array.from({ length: 5_000 }, (_, n) => `user${n}@example.com`);
    expect(taken(all.join(', '), all.map(() => '[email]').join(', '))).toEqual(all);
  });

  it('is hidden without the punctuation that went with it, and with other spacing', () => {
    const said = 'Mail ann@example.com, and charge 4111 2222 3333 4444.';
    const secrets = new RunSecrets().learnSaid(said, said.replace(/\S+@\S+|\d[\d ]+\d/g, '[private]'));
    expect(secrets.maskRedacted('ann@example.com paid by 4111222233334444 (4111-2222-3333-4444)')).toBe(
      '[hidden-1] paid by [hidden-2] ([hidden-3])',
    );
  });
});
