const halves = (text: string) => [text.slice(0, text.length / 2), text.slice(text.length / 2)];

/** A reply as the Responses API streams it. It counts 1,000 tokens in, 600 of them cached, and 50 out. */
export function responsesEvents({ thinking, text, calls = [], finish, signature = 'SIGNED', input = 1000 }) {
  const items = [
    thinking && {
      whole: {
        type: 'reasoning',
        id: 'rs_1',
        summary: [{ type: 'summary_text', text: thinking }],
        encrypted_content: signature,
      },
      empty: { summary: [], encrypted_content: null },
      events: [
        { type: 'reasoning_summary_part.added', summary_index: 0 },
        ...halves(thinking).map((delta) => ({ type: 'reasoning_summary_text.delta', summary_index: 0, delta })),
        { type: 'reasoning_summary_part.done', summary_index: 0 },
      ],
    },
    text && {
      whole: {
        type: 'message',
        id: 'msg_1',
        role: 'assistant',
        content: [{ type: 'output_text', text, annotations: [] }],
      },
      empty: { content: [] },
      events: halves(text).map((delta) => ({ type: 'output_text.delta', content_index: 0, delta })),
    },
    ...calls.map(({ id, name, args }) => ({
      whole: {
        type: 'function_call',
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: JSON.stringify(args),
        status: 'completed',
      },
      empty: { arguments: '', status: 'in_progress' },
      events: halves(JSON.stringify(args)).map((delta) => ({ type: 'function_call_arguments.delta', delta })),
    })),
  ].filter(Boolean);
  const head = { id: 'r1', model: 'gpt-6-astra', created_at: 1, error: null };
  const reason = { length: 'max_output_tokens', refused: 'content_filter' }[finish];
  const status = reason ? 'incomplete' : 'completed';
  const usage = { input_tokens: input, input_tokens_details: { cached_tokens: 600 }, output_tokens: 50 };
  const output = items.map(({ whole }) => whole);
  return [
    { type: 'created', response: { ...head, status: 'in_progress', output: [] } },
    ...items.flatMap(({ whole, empty, events }, output_index) => [
      { type: 'output_item.added', output_index, item: { ...whole, ...empty } },
      ...events.map((event) => ({ ...event, output_index, item_id: whole.id })),
      { type: 'output_item.done', output_index, item: whole },
    ]),
    { type: status, response: { ...head, status, output, usage, incomplete_details: reason ? { reason } : null } },
  ].map((event, sequence_number) => ({ ...event, type: `response.${event.type}`, sequence_number }));
}
