import ignore, { type Ignore } from 'ignore';
import { readText } from '../text.js';
import { node } from './node.js';
import { regularFile } from './regular-file.js';

/** The rules of one file, and the folder that they are relative to. */
type Layer = { readonly base: string; readonly rules: Ignore };

const MAX_RULES_LENGTH = 1_000_000;
const IGNORED_BY_DEFAULT = 'node_modules/\n__pycache__/\n.venv/';

/** What git would ignore below `root`. Paths are absolute. */
export function gitignored(root: string): (path: string, isFolder: boolean) => Promise<boolean> {
  const { dirname, join } = node('path');
  const layersByFolder = new Map<string, Promise<Layer[] | 'ignored'>>();

  async function load(folder: string): Promise<Layer[] | 'ignored'> {
    const above =
      folder === root
        ? [layerOf(root, IGNORED_BY_DEFAULT), ...(await inherited(root))]
        : await layersIn(dirname(folder));
    if (above === 'ignored' || (folder !== root && matches(above, folder, true))) return 'ignored';
    return [...above, ...(await read(folder, join(folder, '.gitignore')))];
  }
  function layersIn(folder: string): Promise<Layer[] | 'ignored'> {
    const layers = layersByFolder.get(folder) ?? load(folder);
    layersByFolder.set(folder, layers);
    return layers;
  }
  return async (path, isFolder) => {
    if (path === root) return false;
    const layers = await layersIn(dirname(path));
    return layers === 'ignored' || matches(layers, path, isFolder);
  };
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
