// Imports run downward only. Biome's noImportCycles rule forbids circles.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const isPackage = (target) => target.startsWith('package:');
const isPublicEntry = (target) => /^package:loopchart(\/|$)/.test(target);
const under = (target, ...folders) => folders.some((folder) => target.startsWith(`${folder}/`));
const isOutside = (target) => isPackage(target) && !isPublicEntry(target);

/** The rooms of src/, from the top down. Each may import those below it. */
const ROOMS = ['testing', 'adapters', 'serve', 'run', 'states', 'store', 'model', 'define'];

const roomsFrom = (room) => ROOMS.slice(ROOMS.indexOf(room)).map((below) => `src/${below}`);

const mayImport = {
  machines: (target) => under(target, 'machines') || target === 'package:xstate',
  ...Object.fromEntries(
    ROOMS.map((room) => [
      `src/${room}`,
      (target) => under(target, ...roomsFrom(room), 'machines', 'prompts') || isOutside(target),
    ]),
  ),
  loops: (target) =>
    under(target, 'loops', 'prompts') ||
    (isPackage(target) && !/^package:(#|xstate|loopchart\/(visualizer|loops))/.test(target)),
  visualizer: (target) => under(target, 'visualizer', 'src', 'machines') || isOutside(target),
  cli: () => true,
};

function importsOf(file) {
  const statements = /^(?:import|export)\s(?:[^;'"`=]*?\sfrom\s+)?'([^']+)';|\bimport\('([^']+)'\)/gm;
  return [...readFileSync(file, 'utf8').matchAll(statements)]
    .map((match) => match[1] ?? match[2])
    .map((name) => (name.startsWith('.') ? posix.join(posix.dirname(file), name) : `package:${name}`));
}

const faults = Object.entries(mayImport)
  .filter(([layer]) => existsSync(layer))
  .flatMap(([layer, allowed]) =>
    readdirSync(layer, { recursive: true })
      .filter((file) => /\.tsx?$/.test(file))
      .map((file) => posix.join(layer, file.replaceAll('\\', '/')))
      .flatMap((file) =>
        importsOf(file)
          .filter((target) => !allowed(target))
          .map((target) => `${file} may not import ${target.replace('package:', '')}`),
      ),
  );

for (const entry of readdirSync('src'))
  if (entry !== 'index.ts' && !ROOMS.includes(entry))
    faults.push(`src/${entry} belongs in one of: ${ROOMS.join(', ')}`);

if (faults.length > 0) {
  console.error(faults.join('\n'));
  process.exitCode = 1;
}
