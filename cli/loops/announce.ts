import type { BuildConfig } from '../runs/build-config.js';
import { screen } from '../terminal/screen.js';
import { oneLine } from '../terminal/text.js';
import { isPath } from './find-loop.js';

/** Says which code is about to run, and where its prompts go. */
export function announce(
  name: string,
  { loop, mcp, skills }: BuildConfig,
  models: string,
  run: string | undefined,
): void {
  const facts = [isPath(loop) && loop, models, mcp && `tools from ${mcp}`, skills && `skills from ${skills}`, run];
  screen.line(
    `${screen.paint('bold', name)} ${screen.paint('dim', oneLine(`· ${facts.filter(Boolean).join(' · ')}`))}`,
  );
}
