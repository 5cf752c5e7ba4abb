// Writes docs/api from the comments of the built types, a page for each entry point. With --check, it only compares.
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Application, Converter, ReflectionKind } from 'typedoc';
import { simplify } from './simplify.mjs';

const plugin = fileURLToPath(import.meta.resolve('typedoc-plugin-markdown'));
process.chdir(fileURLToPath(new URL('../..', import.meta.url)));

const TARGET = 'docs/api';
const entries = Object.entries(JSON.parse(readFileSync('package.json', 'utf8')).exports)
  .filter(([, { types }]) => types)
  .map(([subpath, { types }]) => ({
    file: resolve(types),
    specifier: `loopchart${subpath.slice(1)}`,
    name: subpath.slice(2).replace('/', '-') || 'index',
  }));

const out = mkdtempSync(join(tmpdir(), 'loopchart-api-'));
const app = await Application.bootstrapWithPlugins({
  plugin: [plugin],
  entryPoints: entries.map(({ file }) => file),
  tsconfig: 'scripts/reference/tsconfig.json',
  out,
  name: 'Options reference',
  readme: 'scripts/reference/introduction.md',
  mergeReadme: true,
  router: 'module',
  logLevel: 'Warn',
  skipErrorChecking: true,
  disableSources: true,
  excludeExternals: true,
  excludePrivate: true,
  validation: false,
  sort: ['source-order'],
  sortEntryPoints: false,
  groupOrder: ['Functions', 'Variables', 'Interfaces', 'Type Aliases', 'Classes'],
  pageTitleTemplates: { module: ({ name }) => entries.find((entry) => entry.name === name).specifier },
  hidePageHeader: true,
  hideBreadcrumbs: true,
  useCodeBlocks: true,
  expandParameters: true,
  parametersFormat: 'table',
  interfacePropertiesFormat: 'table',
  classPropertiesFormat: 'table',
  typeAliasPropertiesFormat: 'table',
  typeDeclarationFormat: 'table',
  propertyMembersFormat: 'table',
  tableColumnSettings: { hideInherited: true, hideModifiers: true, hideOverrides: true, hideSources: true },
});

app.converter.on(Converter.EVENT_CREATE_DECLARATION, (context, reflection) => {
  if (reflection.kind !== ReflectionKind.Module) return;
  const { fileName } = context.getSymbolFromReflection(reflection).valueDeclaration;
  reflection.name = entries.find(({ file }) => file === resolve(fileName)).name;
});

const project = await app.convert();
simplify(project);
await app.generateOutputs(project);
if (app.logger.hasErrors()) process.exit(1);

const readPages = (folder) =>
  JSON.stringify(readdirSync(folder).map((file) => [file, readFileSync(join(folder, file), 'utf8')]));
if (!process.argv.includes('--check')) {
  rmSync(TARGET, { recursive: true, force: true });
  cpSync(out, TARGET, { recursive: true });
} else if (readPages(out) !== readPages(TARGET)) {
  console.error(`${TARGET} is out of date. Run "npm run docs".`);
  process.exitCode = 1;
}
rmSync(out, { recursive: true });
