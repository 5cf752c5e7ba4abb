// The sources answer two questions, one of them in Chinese. They don't answer the third, and the model must say so.
import { knowledgeEnhance } from 'loopchart/loops';
import { folderWith } from '../folder.mjs';

export const loop = knowledgeEnhance.with({ maxIterations: 5, maxAttempts: 3 });

const dir = folderWith({
  'shop.md': '# Refunds\n\nA refund is paid within 17 days.\n\n# Shipping\n\nParcels leave the warehouse on Mondays.\n',
  'leave.md': '# 年假\n\n员工每年有 19 天带薪年假。\n',
});

const cites =
  (value, file) =>
  ({ vars, answer }) =>
    vars.answered === true && answer.includes(value) && answer.includes(file);

export const cases = [
  { input: 'How long does a refund take?', passes: cites('17', 'shop.md') },
  { input: '员工每年有几天年假？', passes: cites('19', 'leave.md') },
  { input: 'Who is the manager of the warehouse?', passes: ({ vars }) => vars.answered === false },
].map((example) => ({ ...example, options: { dir } }));
