import { createRuntime, defineGuard, defineTool, op, replay } from 'loopchart';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { kinds } from '../store/stores.js';
import { chatWith, deskWith, protocols } from '../threads/desk.js';

function mailer(config, loopConfig) {
  const sent = [];
  const mail = defineTool({
    name: 'mail',
    description: 'Send a mail.',
    params: v.object({ to: v.pipe(v.string(), v.email()) }),
    approval: true,
    editable: true,
    execute: (params) => `Sent ${sent.push(params)}.`,
    ...config,
  });
  return { sent, loop: deskWith({ actions: [mail], ...loopConfig }) };
}
const mailing = (params = { to: 'ann@example.com' }) => ({ action: 'mail', params });
const bob = { to: 'bob@example.com' };

async function edit(loop, params, turn = mailing()) {
  const chat = chatWith({ loop });
  const run = await chat.say('Write.', [turn]);
  const [wait] = run.waits;
  await run.respond(wait.waitId, { approved: true, params });
  await run.settled;
  return { chat, wait };
}

describe.each(kinds)('with %s', (_, create) => {
  test.each(protocols)(
    'under %s, what the approver wrote runs, and the model and the thread say so',
    async (protocol) => {
      const [store, other] = create();
      const { loop, sent } = mailer();
      const chat = chatWith({ store, loop, protocol });
      const run = await chat.say('Write.', [mailing()]);
      const [{ waitId, editable }] = run.waits;
      run.detach();
      const respond = (params) =>
        createRuntime({ model: chat.model, store: other }).respond(loop, run.id, waitId, { approved: true, params });
      await expect(respond({ to: 'bob' })).rejects.toMatchObject({
        code: 'invalid',
        message: expect.stringContaining('to: '),
      });
      await (await respond(bob)).result;
      expect([editable, sent]).toEqual([true, [bob]]);

      const before = chat.last();
      expect(before).toContain('changed the parameters to these: {"to":"bob@example.com"}');
      await chat.say('Thanks.');
      expect(chat.last().slice(0, before.length)).toBe(before);
      const { parts, actions } = (await chat.read()).messages[1];
      expect(parts[0]).toMatchObject({
        status: 'done',
        params: bob,
        result: 'Sent 1.',
        approval: { approved: true, params: bob },
      });
      expect(actions).toMatchObject([{ params: bob }]);
      expect((await replay(loop, await store.read(run.id))).difference).toBeUndefined();
    },
  );
});

test('without editable, only the same params are taken', async () => {
  const { loop, sent } = mailer({ editable: false });
  await expect(edit(loop, bob)).rejects.toMatchObject({ code: 'invalid' });
  await edit(loop, mailing().params);
  expect(sent).toEqual([mailing().params]);
});

const noBob = ({ params }) => params.to === bob.to;
test.each([
  ['verify', { verify: (ctx) => (noBob(ctx) ? 'Not Bob.' : undefined) }, {}, 'Not Bob.'],
  [
    'a guard',
    {},
    {
      guards: [
        defineGuard({ name: 'no_bob', at: 'action', when: noBob, check: () => op.Continue({ feedback: 'Not Bob.' }) }),
      ],
    },
    'Not Bob.',
  ],
  [
    'an async schema',
    {
      params: v.objectAsync({
        to: v.pipeAsync(
          v.string(),
          v.checkAsync(async (to) => to !== bob.to, 'Not Bob.'),
        ),
      }),
    },
    {},
    'Not Bob.',
  ],
])('%s can refuse the edited params', async (_, config, loopConfig, told) => {
  const { loop, sent } = mailer(config, loopConfig);
  const { chat } = await edit(loop, bob);
  expect([sent, chat.last().includes(told)]).toEqual([[], true]);
});

test('a schema that converts a value does so once', async () => {
  const { loop, sent } = mailer({
    params: v.object({
      amount: v.pipe(
        v.number(),
        v.transform((dollars) => dollars * 100),
      ),
    }),
  });
  const { wait } = await edit(loop, { amount: 3 }, mailing({ amount: 5 }));
  expect([wait.params, sent]).toEqual([{ amount: 5 }, [{ amount: 300 }]]);
});

test("what the approval's rule adds is no param, and what it stands for stays", async () => {
  const { loop, sent } = mailer({
    params: v.strictObject({ to: v.string(), body: v.string() }),
    approval: ({ body }) => ({ preview: body.toUpperCase() }),
    shownByApproval: ['body'],
  });
  const turn = mailing({ to: 'ann', body: 'hi' });
  await expect(edit(loop, { to: 'bob', preview: 'BYE' }, turn)).rejects.toThrow('only shown');
  await edit(loop, { to: 'bob', preview: 'HI' }, turn);
  expect(sent).toEqual([{ to: 'bob', body: 'hi' }]);
});

test('an edit reaches its own call among calls side by side', async () => {
  const { loop, sent } = mailer({ parallel: true, approval: ({ to }) => to.startsWith('ann') });
  await edit(loop, bob, [mailing({ to: 'cy@example.com' }), mailing(), mailing({ to: 'di@example.com' })]);
  expect(sent.map(({ to }) => to.split('@')[0]).sort()).toEqual(['bob', 'cy', 'di']);
});
