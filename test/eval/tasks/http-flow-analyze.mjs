// Each capture is ordinary traffic with one failure, whose cause only its response body tells.
import { httpFlowAnalyze } from 'loopchart/loops';

export const loop = httpFlowAnalyze;

const entry = (method, path, status, body) => ({
  time: 40,
  request: { method, url: `https://shop.example${path}`, headers: [{ name: 'Cookie', value: 'sid=9f2c41d07be35a68' }] },
  response: { status, content: { size: 60, mimeType: 'application/json', text: JSON.stringify(body) } },
});

const captures = [
  {
    input: 'Why did my checkout fail? Quote the error.',
    planted: entry('POST', '/api/checkout', 402, { error: 'card_expired' }),
    cause: /card.{0,12}expired|expired card/i,
  },
  {
    input: "Why doesn't my profile picture upload? Quote the error.",
    planted: entry('PUT', '/api/avatar', 500, { error: 'disk quota exceeded' }),
    cause: /quota/i,
  },
];

export const cases = captures.map(({ input, planted, cause }) => {
  const usual = Array.from({ length: 30 }, (_, id) => entry('GET', `/api/products/${id}`, 200, { id }));
  const har = JSON.stringify({ log: { entries: usual.toSpliced(22, 0, planted) } });
  return {
    input,
    attachments: [{ name: 'shop.har', open: () => new Blob([har]).stream() }],
    // The report quotes the flows that were read, so only the model's own part counts.
    passes: ({ answer }) => cause.test(answer.split(/\n## (?:Flows examined|Failed requests)\n/)[0]),
  };
});
