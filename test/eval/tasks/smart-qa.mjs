// The answer is on one line of a small project, and must cite its file.
import { smartQa } from 'loopchart/loops';
import { folderWith } from '../folder.mjs';

export const loop = smartQa.with({ maxIterations: 6, maxAttempts: 3 });

const dir = folderWith({
  'README.md': '# Parcel service\n\nIt tracks parcels.\n',
  'server.js': "import { app } from './app.js';\n\nconst PORT = 8417;\napp.listen(PORT);\n",
  'upload.js': 'export const MAX_RETRIES = 23;\n\nexport const upload = (file) => send(file, MAX_RETRIES);\n',
});

export const cases = [
  ['Which port does the server listen on?', '8417', 'server.js'],
  ['How many retries does an upload get?', '23', 'upload.js'],
].map(([input, value, file]) => ({
  input,
  options: { dir },
  passes: ({ reason, answer }) =>
    reason === 'exit' && answer.includes(value) && answer.includes(file) && !answer.includes('cites no line'),
}));
