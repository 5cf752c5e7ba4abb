import ignore, { type Ignore } from 'ignore';
import { readText } from '../text.js';
import { node } from './node.js';
import { regularFile } from './regular-file.js';

/** The rules of one file, and the folder that they are relative to. */
type Layer = { readonly base: string; readonly rules: Ignore };

const MAX_RULES_LENGTH = 1_000_000;
const MAX_TRACKED_LENGTH = 200_000_000;
const GIT_TIMEOUT_MS = 20_000;
const IGNORED_BY_DEFAULT = 'node_modules/\n__pycache__/\n.venv/';

/** What git would ignore below `root`. Paths are absolute. */
export function gitignored(root: string): (path: string, isFolder: boolean) => Promise<boolean> {
  const { dirname, join } = node('path');
  const layersByFolder = new Map<string, Promise<Layer[] | 'ignored'>>();
  let tracked: Promise<Set<string>> | undefined;

  async function load(folder: string): Promise<Layer[] | 'ignored'> {
    const above =
      folder === root
        ? [layerOf(root, IGNORED_BY_DEFAULT), ...(await inherited(root))]
        : await layersIn(dirname(folder));
    if (above === 'ignored' || (folder !== root && matches(above, folder, true))) return 'ignored';
    return [...above.map((layer) => entering(layer, folder)), ...(await read(folder, join(folder, '.gitignore')))];
  }
  function layersIn(folder: string): Promise<Layer[] | 'ignored'> {
    const layers = layersByFolder.get(folder) ?? load(folder);
    layersByFolder.set(folder, layers);
    return layers;
  }
  return async (path, isFolder) => {
    if (path === root) return false;
    const layers = await layersIn(dirname(path));
    if (layers !== 'ignored' && !matches(layers, path, isFolder)) return false;
    tracked ??= trackedIn(root);
    return !(await tracked).has(path);
  };
}

/** The tracked files and their folders. Outside a repository, or without git, there are none. */
async function trackedIn(root: string): Promise<Set<string>> {
  const { dirname, join } = node('path');
  // A repository's settings may name a program as its monitor.
  const list = ['-c', 'core.fsmonitor=false', 'ls-files', '-z'];
  const { stdout } = await node('util')
    .promisify(node('child_process').execFile)('git', list, {
      cwd: root,
      maxBuffer: MAX_TRACKED_LENGTH,
      timeout: GIT_TIMEOUT_MS,
    })
    .catch(() => ({ stdout: '' }));
  const paths = new Set([root]);
  for (const name of stdout.split('\0'))
    for (let path = join(root, name); !paths.has(path); path = dirname(path)) paths.add(path);
  return paths;
}

/** A deeper rule has brought back a folder that this layer ignores, so its files aren't ignored for being in it. */
function entering(layer: Layer, folder: string): Layer {
  if (folder === layer.base || !matches([layer], folder, true)) return layer;
  const { relative, sep } = node('path');
  const name = relative(layer.base, folder)
    .replaceAll(sep, '/')
    .replace(/[*?[\]\\]/g, '\\$&');
  return { ...layer, rules: layerOf(layer.base, '').rules.add(layer.rules).add(`!/${name}/`) };
}

/** The rules of the repository around `root`, but for those that ignore `root` itself: the user has named it. */
async function inherited(root: string): Promise<Layer[]> {
  const { dirname, join } = node('path');
  const layers: Layer[] = [];
  for (let folder = root; ; folder = dirname(folder)) {
    if (folder !== root) layers.unshift(...(await read(folder, join(folder, '.gitignore'))));
    const git = join(folder, '.git');
    if (
      await node('fs/promises')
        .lstat(git)
        .catch(() => false)
    ) {
      layers.unshift(...(await read(folder, join(git, 'info', 'exclude'))));
      return layers.filter((layer) => layer.base === root || !matches([layer], root, true));
    }
    if (dirname(folder) === folder) return [];
  }
}

/** The innermost rule that speaks of a path decides. */
function matches(layers: readonly Layer[], path: string, isFolder: boolean): boolean {
  const { relative } = node('path');
  for (const { base, rules } of layers.toReversed()) {
    const { ignored, unignored } = rules.test(relative(base, path) + (isFolder ? '/' : ''));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** Like git, it goes on without a file that it can't read. */
function read(base: string, file: string): Promise<Layer[]> {
  return readText(regularFile(file, file), { maxLength: MAX_RULES_LENGTH }).then(
    ({ text }) => [layerOf(base, text)],
    () => [],
  );
}

function layerOf(base: string, text: string): Layer {
  const ignoreCase = ['darwin', 'win32'].includes(process.platform);
  return { base, rules: ignore({ ignoreCase, allowRelativePaths: true }).add(text.split(/\r\n?|\n/)) };
}
