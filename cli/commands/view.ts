import { waitForAbort } from '../../src/define/abort.js';
import { UsageError } from '../exit.js';
import type { BuildFlags, StoreFlags, ViewFlags } from '../flags.js';
import { interruption } from '../interruption.js';
import { Archive } from '../runs/archive.js';
import { chosen } from '../runs/build-config.js';
import { startViewer } from '../runs/viewer.js';
import { print } from '../terminal/output.js';
import { screen } from '../terminal/screen.js';
import { oneLine } from '../terminal/text.js';

export async function view(flags: StoreFlags & ViewFlags & BuildFlags): Promise<void> {
  // The usual store is made if need be, so that runs started later show up. Any other path may be mistyped.
  const archive = new Archive(flags.store);
  if (!archive.exists && archive.path !== new Archive().path)
    throw new UsageError(`There is no store at ${archive.path}. Check --store, or record a run there first.`);
  const viewer = await startViewer(archive, flags, chosen(flags));
  const signal = interruption();
  print(viewer.url);
  screen.line(screen.paint('dim', oneLine(`Showing the runs in ${archive.path}. Press Ctrl-C to stop.`)));
  await waitForAbort(signal);
  await viewer.close();
}
