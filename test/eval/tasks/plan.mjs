// The plan must name something that only the file tells, and put its tasks in an order.
import { plan } from 'loopchart/loops';
import { folderWith } from '../folder.mjs';

export const loop = plan.with({ maxIterations: 4, maxAttempts: 3 });

const dir = folderWith({
  'database.md': 'The shop runs on MySQL. Its tables are orders and vouchers. A backup must come before any change.\n',
});

export const cases = [
  {
    input: "Plan the move of the shop's database to Postgres.",
    options: { dir },
    passes: ({ answer, vars }) => /vouchers/i.test(answer) && vars.tasks.some((task) => task.depends_on.length > 0),
  },
];
