// Compiles prompts/<folder>/<name>.njk into prompts/<folder>.generated.ts, one named export a template,
// so that the package never needs `eval` and a bundler drops the templates that an app doesn't use.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import nunjucks from 'nunjucks';

const prompts = fileURLToPath(new URL('../prompts', import.meta.url));
const options = { autoescape: false, throwOnUndefined: true, trimBlocks: true, lstripBlocks: true };

function exportOf(folder, file) {
  const name = `${folder}/${file}`;
  const source = readFileSync(join(prompts, name), 'utf8').replaceAll('\r\n', '\n');
  const identifier = file.slice(0, -'.njk'.length).replace(/[-_](\w)/g, (_, letter) => letter.toUpperCase());
  try {
    const body = nunjucks.compiler.compile(source, [], [], name, options);
    return `export const ${identifier}: Precompiled = /* @__PURE__ */ (() => {\n${body}\n})();\n`;
  } catch (cause) {
    throw new Error(`prompts/${name} does not compile: ${cause.message}`, { cause });
  }
}

for (const folder of readdirSync(prompts, { withFileTypes: true }).filter((entry) => entry.isDirectory())) {
  const files = readdirSync(join(prompts, folder.name)).filter((file) => file.endsWith('.njk'));
  const header = `// @ts-nocheck\n// Generated from prompts/${folder.name} by \`npm run prompts\`.\ntype Precompiled = { root(...args: never[]): void };\n`;
  const module = [header, ...files.sort().map((file) => exportOf(folder.name, file))].join('\n');
  writeFileSync(join(prompts, `${folder.name}.generated.ts`), module);
}
